"""The layouts of nvdisasm 13.5: listing, control-flow graph and JSON. All is inferred from what it prints."""
