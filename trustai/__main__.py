from trustai.cli.commands import main

main()
