# The test cluster that slurm/test-cluster starts. It is found through SLURM_CONF.
needs_slurm_conf: true
partition: main
gpus: 0
cpus: 1
memory: 3G
time: 1h
max_jobs: 2
