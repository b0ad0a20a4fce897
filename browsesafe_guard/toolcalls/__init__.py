"""What the packages in `integrations/` share: the shapes in which frameworks carry content."""
