# The rest of the table of indoor classes: what a view may show that is no object. These are distractors like
# the others, but a run without a list does not look for them. Model-labelled.

- {name: wall, mid: room structure, top: building part, size: varies, rests: floor}
- {name: floor, mid: room structure, top: building part, size: varies, rests: floor}
- {name: ceiling, mid: room structure, top: building part, size: varies, rests: ceiling}
- {name: doorframe, mid: opening, top: building part, size: [0.98, 0.15, 2.1], rests: floor}
- {name: tiled wall, mid: room structure, top: building part, size: varies, rests: floor}
- {name: brick wall, mid: room structure, top: building part, size: varies, rests: floor}
- {name: wooden floor, mid: room structure, top: building part, size: varies, rests: floor}
- {name: tiled floor, mid: room structure, top: building part, size: varies, rests: floor}
- {name: carpeted floor, mid: room structure, top: building part, size: varies, rests: floor}
- {name: baseboard, mid: room structure, top: building part, size: varies, rests: floor}
- {name: windowsill, mid: room structure, top: building part, size: varies, rests: wall}
- {name: room corner, mid: room structure, top: building part, size: varies, rests: floor}
- {name: hallway, mid: room structure, top: building part, size: varies, rests: floor}

# The catch-all comes last. Everything is a kind of it, so it is no class's distractor.
- {name: object, mid: miscellaneous object, top: object, size: varies, rests: any}
