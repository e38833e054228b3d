# SUN RGB-D: a scene is one frame, and boxes turn and cover whole objects.
