"""Reading other tuners' spaces and scenarios. Nothing in their files is executed."""
