#!/bin/sh
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4
srun cudactx run -- python train.py
