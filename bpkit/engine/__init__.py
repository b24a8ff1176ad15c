"""Networks, losses and the one training loop. It knows arrays only: no files, specs or terminals."""
