"""All that knows a study's folder: settings, store, verdict log, stages and exports."""
