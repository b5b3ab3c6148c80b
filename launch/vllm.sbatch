#!/bin/bash
# Serves a model with vLLM on one node, for `backend: openai`. The log gives the block to put in a recipe.
#
#   export VLLM_API_KEY=$(openssl rand -hex 24)
#   sbatch --partition=gpu --gres=gpu:4 launch/vllm.sbatch Qwen/Qwen2.5-VL-72B-Instruct [vLLM's options]
#
#SBATCH --job-name=vllm
#SBATCH --nodes=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=128G
#SBATCH --time=08:00:00
#SBATCH --output=vllm-%j.log
set -euo pipefail

model=${1:?Name the model to serve.}
# Other nodes must reach the server, and so can everybody else on the cluster. vLLM reads the key from here.
: "${VLLM_API_KEY:?Set VLLM_API_KEY before sbatch.}"
host=$(hostname)
port=$((20000 + SLURM_JOB_ID % 10000))
export VLLM_NO_USAGE_STATS=1

cat <<END
model:
  backend: openai
  name: $model
  api: {url: "http://$host:$port/v1", key_variable: VLLM_API_KEY}
END
exec vllm serve "$model" --host "$host" --port "$port" --tensor-parallel-size "${SLURM_GPUS_ON_NODE:-1}" "${@:2}"
