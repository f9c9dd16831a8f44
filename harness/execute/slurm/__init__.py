"""Work on a Slurm cluster.

A launch is a set of identical jobs. Each runs the supervisor that a local run uses, and takes whatever stage
is ready. So no job depends on another, a sweep's size never meets a site's limits, and sacct is not used.
"""
