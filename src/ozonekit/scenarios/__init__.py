"""One model across runs that differ in their parameters. See docs/methods/families.md."""
