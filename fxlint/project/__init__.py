"""Where a project enters Dynamo: compile sites, backends, and the graphs that they keep."""
