# A build on four nodes of eight GPUs, with AVTrace's models. docs/cluster.md explains each key.
# For the paper's release, copy `cluster` and `models` into avtrace.yaml.
#
#   avforge cluster prepare cluster.yaml
#   avforge cluster job slurm cluster.yaml > job.sh
#   sbatch job.sh
name: on-a-cluster
workspace: work # This file, the workspace and the sources must have the same paths on every node.
splits: {validation: 500, test: 1000}

cluster:
  nodes: 4
  # interface: ib0 # By default, the network that the nodes' host names are on.

# With no `url`, the build fills the GPUs with replicas of one model, and then of the other.
models:
  omni:
    model: Qwen/Qwen3-Omni-30B-A3B-Instruct
    transport: shared_path # Replicas read their clips from the workspace.
    serve: {gpus: 2}
  text:
    model: Qwen/Qwen3-235B-A22B-Instruct-2507
    serve: {gpus: 8}

sources:
  - {dataset: coin, root: coin}
  - {dataset: unav100, root: unav100}
