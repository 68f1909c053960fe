"""Line lists and measurements of emission and absorption lines."""
