"""What every installation uses, local or not: backup, restore, health, probes and Flower."""
