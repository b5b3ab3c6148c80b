# Idle GPUs that their owners may take back at any time. Short jobs fit into gaps, and each resumes where it stopped.
extends: a100.yaml
gpu:
  partition: scavenge
  qos: preemptible
time: "01:00:00"
requeues: 200
limits:
  nodes: 1          # a job on several nodes ends when any one of them is taken
  running: 64
