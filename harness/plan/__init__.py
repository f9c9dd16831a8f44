"""From configurations to runs and stages, and from those to the work that a store lacks."""
