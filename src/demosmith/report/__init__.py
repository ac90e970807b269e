"""Pages, charts and sentences made from result objects. Nothing here computes a figure."""
