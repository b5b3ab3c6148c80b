# Nodes of eight 80 GB A100s. Copy it, put in your site's names, and check it: trustai doctor --cluster FILE
# account: my-lab
# qos: normal
gpu:
  partition: gpu
  type: a100
  memory: 80G
  per_node: 8
  cores: 8          # for each GPU
  host_memory: 100G # for each GPU
cpu:
  partition: cpu
  cores: 4
  memory: 16G
time: "04:00:00"
limits:
  time: "2-00:00:00"
  nodes: 4
  array: 1000
  queued: 2000
  running: 32
# offline: true     # if the nodes have no internet; launch/prefetch then fetches the models
# setup:
#   - module load cuda
# sbatch: {mail-type: FAIL}
