# A typical site. Copy this file beside your sweeps, edit it, and pass it to --slurm. Every key is optional.
partition: gpu
# account: my-project
# qos: normal
# constraint: h100

gpus: 1          # for each job; 0 trains on the CPU
# gpu_type: h100
cpus: 16         # Procgen steps on the CPU: give a GPU about 16 cores
memory: 32G
time: 12h        # a job saves and requeues itself at the limit, so a short one costs little

max_jobs: 16     # queued or running at a time, over all the sweeps of one store
# runs_per_gpu: 3  # by default one for each 4 cores, at most 4, as memory allows

# Shell lines that run first. Jobs use the Python that submitted them, so no environment needs activating.
setup:
  # - module load gcc

# Any option of sbatch. It replaces the one above that asks for the same thing, and `false` leaves one out.
sbatch:
  # exclude: node07
  # mem-per-cpu: 2G
  # gpus: 1
  # mem: false

# For containers: options of srun, a command that goes in front of Python, and that Python.
srun:
  # container-image: /images/harness.sqsh
# wrapper: apptainer exec --nv /images/harness.sif
# python: /opt/venv/bin/python
