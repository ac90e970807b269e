"""A light world for studies that need thousands of demonstrations: many tasks, in many scenes."""
