"""Generated images for digit models: forms that MNIST lacks, and pictures with no digit."""
