# The cluster that slurm/test-cluster starts: two nodes on this machine, with no network.
partition: main
gpu:
  type: a100
  memory: 80G
  per_node: 4
  cores: 2
  host_memory: 4000M
  bfloat16: false
  fake: true
cpu: {cores: 1, memory: 2G}
time: 30
limits: {nodes: 2, array: 1000, running: 2}
offline: true
setup:
  - export GLOO_SOCKET_IFNAME=lo
  - export OMP_NUM_THREADS=1 # both nodes have the same few cores
