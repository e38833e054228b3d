# The intrinsics of TUM RGB-D's fr3 camera, which its folders do not hold.
fx: 535.4
fy: 539.2
cx: 320.1
cy: 247.6
