"""From paths to a report: settings, discovery, workers, the cache, suppression and fixes."""
