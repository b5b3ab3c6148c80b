# yaml-language-server: $schema=../../schemas/influence.json
# Ten million rows of a hundred features, over eight ranks on two nodes. A Parquet file takes the simulation's place with
#   data='{kind: table, path: rows.parquet, columns: {target: y}}'
method: influence
data: {kind: simulation, rows: 10000000, features: 100}
model: {kind: logistic}
queries: {rows: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
resources: {ranks: 8, nodes: 2}
