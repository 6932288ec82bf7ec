"""The entry points that the command line and `import feint` share."""
