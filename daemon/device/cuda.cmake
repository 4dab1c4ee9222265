target_sources(gemmd_device PRIVATE cuda_absent.c)
