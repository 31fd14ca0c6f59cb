"""What every worker does between and beside jobs. Any number of workers may do each of these at once."""
