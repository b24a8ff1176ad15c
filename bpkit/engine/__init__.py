"""Networks, losses and the one training loop. Arrays only: no files, specs or terminals."""
