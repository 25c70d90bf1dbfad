"""An abstract interpreter that traces a function as Dynamo would, to tell its graph inputs."""
