# snakemake --profile profiles/slurm
executor: slurm
jobs: 100
cores: 1600
latency-wait: 60
# This works with and without Slurm's accounting.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
config:
  gpus: true   # false on a cluster without GPUs
# default-resources:
#   slurm_partition: gpu
#   slurm_account: my_lab
