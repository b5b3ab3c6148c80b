"""The English word lists that style measures and rules rest on."""

FUNCTION_WORDS = frozenset(
    """
    a an the this that these those some any no every each either neither both all few many much more most less least
    several enough such another other others what whatever which whichever whose
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves one who whoever whom someone somebody something anyone
    anybody anything everyone everybody everything nobody none nothing
    about above across after against along alongside amid among amongst around as at before behind below beneath beside
    besides between beyond by despite down during except for from in inside into like near of off on onto out outside
    over past per since than through throughout till to toward towards under underneath unlike until up upon versus via
    with within without
    and but or nor so yet although because if once though unless when whenever where whereas wherever whether while
    whilst why how however therefore thus hence moreover furthermore nevertheless otherwise instead meanwhile
    am is are was were be been being have has had having do does did can cannot could may might must ought shall should
    will would
    not never also again almost already always even ever here there just now often only perhaps quite rather still then
    too very well yes
    i'm i've i'll i'd we're we've we'll we'd you're you've you'll you'd he's he'll he'd she's she'll she'd it's they're
    they've they'll they'd that's there's here's what's who's let's isn't aren't wasn't weren't haven't hasn't hadn't
    don't doesn't didn't can't couldn't won't wouldn't shouldn't mustn't ain't
    """.split()  # noqa: SIM905
)

CONTRACTIONS = {
    **{f"{verb}n't": f"{verb} not" for verb in ("is", "are", "was", "were", "have", "has", "had", "do", "does", "did")},
    **{f"{verb}n't": f"{verb} not" for verb in ("could", "would", "should")},
    **{f"{who}'ll": f"{who} will" for who in ("I", "we", "you", "he", "she", "they")},
    **{f"{who}'re": f"{who} are" for who in ("we", "you", "they")},
    **{"can't": "cannot", "won't": "will not", "I'm": "I am"},
}
"""Those with one reading. "It's" and "we'd" have two."""

SPELLINGS = {
    **{f"{stem}or": f"{stem}our" for stem in ("behavi", "col", "fav", "harb", "hon", "hum", "lab", "neighb", "rum")},
    **{f"{stem}ize": f"{stem}ise" for stem in ("apolog", "critic", "emphas", "modern", "organ", "real", "recogn")},
    **{"center": "centre", "theater": "theatre", "defense": "defence", "offense": "offence", "gray": "grey"},
    **{"toward": "towards", "among": "amongst", "traveled": "travelled", "learned": "learnt"},
}
"""American, and British."""
