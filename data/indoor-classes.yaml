# The things of homes, offices and workshops. This table fills in what a vocabulary does not say, gives every
# class its distractors, and is itself the vocabulary of a run that has no list.
#
# Model-labelled: a language model wrote it from general knowledge. No dataset's boxes were measured.
#   size     width across the front, depth and height in metres, or `varies`
#   rests    floor, furniture, wall, ceiling, or any where it varies
#   aliases  other detectors' names; they never decide what counts as truth
# A class is prompted by its name unless it has a `prompt`.

- {name: chair, mid: seating, top: furniture, size: [0.52, 0.55, 0.85], rests: floor,
   aliases: [dining chair, folding chair]}
- {name: office chair, mid: seating, top: furniture, size: [0.62, 0.62, 1.0], rests: floor,
   aliases: [swivel chair, desk chair]}
- {name: armchair, mid: seating, top: furniture, size: [0.85, 0.85, 0.85], rests: floor,
   aliases: [sofa chair, lounge chair, easy chair]}
- {name: recliner, mid: seating, top: furniture, size: [0.9, 0.95, 1.0], rests: floor}
- {name: rocking chair, mid: seating, top: furniture, size: [0.65, 0.85, 1.05], rests: floor}
- {name: high chair, mid: seating, top: furniture, size: [0.55, 0.65, 1.0], rests: floor}
- {name: sofa, mid: seating, top: furniture, size: [2.0, 0.92, 0.85], rests: floor, aliases: [couch, settee]}
- {name: loveseat, mid: seating, top: furniture, size: [1.5, 0.9, 0.85], rests: floor}
- {name: futon, mid: seating, top: furniture, size: [1.9, 0.95, 0.85], rests: floor, aliases: [sofa bed]}
- {name: stool, mid: seating, top: furniture, size: [0.4, 0.4, 0.6], rests: floor, aliases: [bar stool]}
- {name: bench, mid: seating, top: furniture, size: [1.4, 0.45, 0.5], rests: floor}
- {name: ottoman, mid: seating, top: furniture, size: [0.65, 0.55, 0.42], rests: floor,
   aliases: [footstool, pouf]}
- {name: beanbag, mid: seating, top: furniture, size: [0.9, 0.9, 0.65], rests: floor,
   aliases: [beanbag chair]}
- {name: step stool, mid: seating, top: furniture, size: [0.4, 0.35, 0.35], rests: floor}
- {name: wheelchair, mid: seating, top: furniture, size: [0.65, 1.05, 0.92], rests: floor}

- {name: table, mid: table, top: furniture, size: [1.3, 0.8, 0.72], rests: floor, aliases: [dining table]}
- {name: dining table, mid: table, top: furniture, size: [1.6, 0.92, 0.75], rests: floor,
   aliases: [kitchen table]}
- {name: conference table, mid: table, top: furniture, size: [2.8, 1.2, 0.75], rests: floor}
- {name: coffee table, mid: table, top: furniture, size: [1.05, 0.6, 0.44], rests: floor}
- {name: end table, mid: table, top: furniture, size: [0.52, 0.52, 0.58], rests: floor,
   aliases: [side table]}
- {name: console table, mid: table, top: furniture, size: [1.2, 0.38, 0.8], rests: floor}
- {name: desk, mid: table, top: furniture, size: [1.4, 0.7, 0.76], rests: floor,
   aliases: [office desk, writing desk]}
- {name: dressing table, mid: table, top: furniture, size: [1.05, 0.48, 0.78], rests: floor}
- {name: workbench, mid: table, top: furniture, size: [1.7, 0.72, 0.9], rests: floor}
- {name: counter, mid: table, top: furniture, size: [1.9, 0.62, 0.9], rests: any, aliases: [countertop]}
- {name: kitchen counter, mid: table, top: furniture, size: [2.0, 0.62, 0.9], rests: any, aliases: [worktop]}
- {name: kitchen island, mid: table, top: furniture, size: [1.7, 0.92, 0.91], rests: floor}
- {name: pool table, mid: table, top: furniture, size: [2.5, 1.4, 0.8], rests: floor,
   aliases: [billiard table]}
- {name: podium, mid: table, top: furniture, size: [0.62, 0.5, 1.15], rests: floor, aliases: [lectern]}
- {name: ping pong table, mid: table, top: furniture, size: [2.74, 1.53, 0.76], rests: floor,
   aliases: [table tennis table]}
- {name: foosball table, mid: table, top: furniture, size: [1.4, 0.75, 0.9], rests: floor}
- {name: changing table, mid: table, top: furniture, size: [0.85, 0.55, 0.95], rests: floor}

- {name: bed, mid: bed, top: furniture, size: [1.55, 2.05, 0.95], rests: floor}
- {name: bunk bed, mid: bed, top: furniture, size: [1.05, 2.0, 1.65], rests: floor}
- {name: crib, mid: bed, top: furniture, size: [0.75, 1.35, 0.95], rests: floor, aliases: [cot]}
- {name: mattress, mid: bed, top: furniture, size: [1.4, 2.0, 0.24], rests: any}
- {name: headboard, mid: bed, top: furniture, size: [1.55, 0.08, 1.15], rests: floor}

- {name: cabinet, mid: storage furniture, top: furniture, size: [0.95, 0.48, 0.95], rests: any,
   aliases: [cupboard]}
- {name: kitchen cabinet, mid: storage furniture, top: furniture, size: [1.2, 0.48, 0.8], rests: any}
- {name: bathroom cabinet, mid: storage furniture, top: furniture, size: [0.7, 0.4, 0.75], rests: any}
- {name: bathroom vanity, mid: storage furniture, top: furniture, size: [0.95, 0.55, 0.85], rests: floor}
- {name: file cabinet, mid: storage furniture, top: furniture, size: [0.45, 0.6, 0.95], rests: floor,
   aliases: [filing cabinet]}
- {name: dresser, mid: storage furniture, top: furniture, size: [1.15, 0.5, 0.95], rests: floor,
   aliases: [chest of drawers, bureau]}
- {name: drawer, mid: storage furniture, top: furniture, size: [0.55, 0.48, 0.6], rests: any,
   aliases: [drawers]}
- {name: nightstand, mid: storage furniture, top: furniture, size: [0.5, 0.45, 0.6], rests: floor,
   aliases: [night stand, bedside table]}
- {name: wardrobe, mid: storage furniture, top: furniture, size: [1.2, 0.6, 2.0], rests: floor,
   aliases: [armoire]}
- {name: closet, mid: storage furniture, top: furniture, size: [1.4, 0.62, 2.1], rests: floor}
- {name: sideboard, mid: storage furniture, top: furniture, size: [1.55, 0.46, 0.85], rests: floor,
   aliases: [credenza]}
- {name: tv stand, mid: storage furniture, top: furniture, size: [1.3, 0.45, 0.55], rests: floor,
   aliases: [media console]}
- {name: bookshelf, mid: storage furniture, top: furniture, size: [1.0, 0.34, 1.7], rests: floor,
   aliases: [bookcase]}
- {name: shelf, mid: storage furniture, top: furniture, size: [1.0, 0.36, 1.1], rests: any,
   aliases: [shelves, shelving]}
- {name: shoe rack, mid: storage furniture, top: furniture, size: [0.75, 0.3, 0.6], rests: floor}
- {name: coat rack, mid: storage furniture, top: furniture, size: [0.5, 0.5, 1.75], rests: any,
   aliases: [coat stand]}
- {name: locker, mid: storage furniture, top: furniture, size: [0.38, 0.48, 1.8], rests: floor}
- {name: cart, mid: storage furniture, top: furniture, size: [0.75, 0.48, 0.9], rests: floor,
   aliases: [trolley]}
- {name: display case, mid: storage furniture, top: furniture, size: [0.95, 0.42, 1.7], rests: floor,
   aliases: [china cabinet, display cabinet]}
- {name: medicine cabinet, mid: storage furniture, top: furniture, size: [0.5, 0.14, 0.65], rests: wall}
- {name: chest, prompt: storage chest, mid: storage furniture, top: furniture, size: [0.9, 0.48, 0.48], rests: floor,
   aliases: [trunk, storage chest]}
- {name: clothes rack, mid: storage furniture, top: furniture, size: [1.1, 0.48, 1.6], rests: floor,
   aliases: [garment rack]}
- {name: drying rack, mid: storage furniture, top: furniture, size: [1.0, 0.58, 1.05], rests: floor,
   aliases: [clothes horse]}
- {name: wine rack, mid: storage furniture, top: furniture, size: [0.45, 0.28, 0.6], rests: any}
- {name: magazine rack, mid: storage furniture, top: furniture, size: [0.38, 0.25, 0.42], rests: any}
- {name: spice rack, mid: storage furniture, top: furniture, size: [0.38, 0.1, 0.3], rests: any}
- {name: tool cabinet, mid: storage furniture, top: furniture, size: [0.7, 0.47, 1.0], rests: floor,
   aliases: [tool chest]}
- {name: safe, prompt: safe box, mid: storage furniture, top: furniture, size: [0.42, 0.4, 0.48], rests: any}
- {name: easel, mid: storage furniture, top: furniture, size: [0.62, 0.6, 1.65], rests: floor,
   aliases: [flip chart]}

- {name: refrigerator, mid: kitchen appliance, top: appliance, size: [0.78, 0.72, 1.72], rests: floor,
   aliases: [fridge]}
- {name: mini fridge, mid: kitchen appliance, top: appliance, size: [0.48, 0.5, 0.82], rests: any}
- {name: stove, mid: kitchen appliance, top: appliance, size: [0.72, 0.66, 0.95], rests: floor,
   aliases: [cooker, gas stove]}
- {name: oven, mid: kitchen appliance, top: appliance, size: [0.65, 0.6, 0.7], rests: any}
- {name: microwave, mid: kitchen appliance, top: appliance, size: [0.52, 0.39, 0.3], rests: furniture,
   aliases: [microwave oven]}
- {name: dishwasher, mid: kitchen appliance, top: appliance, size: [0.6, 0.6, 0.85], rests: floor}
- {name: range hood, mid: kitchen appliance, top: appliance, size: [0.76, 0.5, 0.3], rests: wall,
   aliases: [extractor hood]}
- {name: toaster, mid: kitchen appliance, top: appliance, size: [0.28, 0.18, 0.19], rests: furniture}
- {name: toaster oven, mid: kitchen appliance, top: appliance, size: [0.44, 0.33, 0.26], rests: furniture}
- {name: coffee maker, mid: kitchen appliance, top: appliance, size: [0.23, 0.3, 0.34], rests: furniture,
   aliases: [coffee machine]}
- {name: kettle, mid: kitchen appliance, top: appliance, size: [0.22, 0.16, 0.24], rests: furniture}
- {name: blender, mid: kitchen appliance, top: appliance, size: [0.18, 0.19, 0.4], rests: furniture}
- {name: water cooler, mid: kitchen appliance, top: appliance, size: [0.33, 0.35, 1.2], rests: floor,
   aliases: [water dispenser]}
- {name: vending machine, mid: kitchen appliance, top: appliance, size: [0.95, 0.85, 1.83], rests: floor}
- {name: freezer, mid: kitchen appliance, top: appliance, size: [0.9, 0.65, 0.86], rests: floor}
- {name: rice cooker, mid: kitchen appliance, top: appliance, size: [0.27, 0.3, 0.24], rests: furniture}
- {name: slow cooker, mid: kitchen appliance, top: appliance, size: [0.38, 0.28, 0.25], rests: furniture,
   aliases: [crock pot, pressure cooker]}
- {name: air fryer, mid: kitchen appliance, top: appliance, size: [0.28, 0.34, 0.32], rests: furniture}
- {name: stand mixer, mid: kitchen appliance, top: appliance, size: [0.22, 0.35, 0.35], rests: furniture,
   aliases: [mixer]}
- {name: food processor, mid: kitchen appliance, top: appliance, size: [0.22, 0.25, 0.4], rests: furniture}
- {name: coffee grinder, mid: kitchen appliance, top: appliance, size: [0.13, 0.17, 0.28], rests: furniture}
- {name: kitchen scale, mid: kitchen appliance, top: appliance, size: [0.17, 0.21, 0.04], rests: furniture}

- {name: washing machine, mid: household appliance, top: appliance, size: [0.65, 0.66, 0.92], rests: floor,
   aliases: [washer]}
- {name: clothes dryer, mid: household appliance, top: appliance, size: [0.66, 0.68, 0.92], rests: floor,
   aliases: [dryer, tumble dryer]}
- {name: vacuum cleaner, mid: household appliance, top: appliance, size: [0.32, 0.35, 1.05], rests: floor}
- {name: fan, mid: household appliance, top: appliance, size: [0.42, 0.3, 0.6], rests: any}
- {name: ceiling fan, mid: household appliance, top: appliance, size: [1.2, 1.2, 0.38], rests: ceiling}
- {name: air conditioner, mid: household appliance, top: appliance, size: [0.8, 0.28, 0.33], rests: wall}
- {name: heater, mid: household appliance, top: appliance, size: [0.35, 0.24, 0.55], rests: floor,
   aliases: [space heater]}
- {name: hair dryer, mid: household appliance, top: appliance, size: [0.22, 0.09, 0.22], rests: any,
   aliases: [hair drier]}
- {name: iron, prompt: clothes iron, mid: household appliance, top: appliance, size: [0.12, 0.28, 0.15], rests: any,
   aliases: [clothes iron]}
- {name: sewing machine, mid: household appliance, top: appliance, size: [0.42, 0.19, 0.3], rests: furniture}
- {name: air purifier, mid: household appliance, top: appliance, size: [0.3, 0.26, 0.55], rests: floor}
- {name: humidifier, mid: household appliance, top: appliance, size: [0.22, 0.22, 0.32], rests: any,
   aliases: [dehumidifier]}
- {name: water heater, mid: household appliance, top: appliance, size: [0.52, 0.52, 1.3], rests: any,
   aliases: [boiler]}
- {name: robot vacuum, mid: household appliance, top: appliance, size: [0.34, 0.34, 0.09], rests: floor}
- {name: hand dryer, mid: household appliance, top: appliance, size: [0.28, 0.19, 0.28], rests: wall}
- {name: bathroom scale, mid: household appliance, top: appliance, size: [0.3, 0.3, 0.03], rests: floor}

- {name: tv, mid: screen, top: electronics, size: [1.0, 0.14, 0.62], rests: any,
   aliases: [television, television set]}
- {name: monitor, mid: screen, top: electronics, size: [0.53, 0.18, 0.42], rests: furniture,
   aliases: [computer monitor]}
- {name: projector screen, mid: screen, top: electronics, size: [2.0, 0.08, 1.6], rests: wall}

- {name: computer, mid: computer equipment, top: electronics, size: [0.52, 0.26, 0.43], rests: furniture,
   aliases: [desktop computer]}
- {name: computer tower, mid: computer equipment, top: electronics, size: [0.2, 0.44, 0.42], rests: any,
   aliases: [cpu, computer case]}
- {name: laptop, mid: computer equipment, top: electronics, size: [0.34, 0.27, 0.22], rests: furniture,
   aliases: [laptop computer]}
- {name: tablet, mid: computer equipment, top: electronics, size: [0.24, 0.17, 0.02], rests: furniture,
   aliases: [tablet computer]}
- {name: keyboard, mid: computer equipment, top: electronics, size: [0.44, 0.15, 0.03], rests: furniture,
   aliases: [computer keyboard]}
- {name: mouse, prompt: computer mouse, mid: computer equipment, top: electronics, size: [0.06, 0.11, 0.04], rests: furniture,
   aliases: [computer mouse]}
- {name: router, mid: computer equipment, top: electronics, size: [0.22, 0.15, 0.05], rests: any}
- {name: server rack, mid: computer equipment, top: electronics, size: [0.6, 1.0, 1.9], rests: floor}
- {name: hard drive, mid: computer equipment, top: electronics, size: [0.09, 0.13, 0.03], rests: furniture}
- {name: webcam, mid: computer equipment, top: electronics, size: [0.09, 0.05, 0.05], rests: furniture}
- {name: mouse pad, mid: computer equipment, top: electronics, size: [0.25, 0.21, 0.01], rests: furniture}
- {name: circuit board, mid: computer equipment, top: electronics, size: [0.14, 0.1, 0.02], rests: furniture}

- {name: printer, mid: office machine, top: electronics, size: [0.46, 0.41, 0.3], rests: furniture}
- {name: copier, mid: office machine, top: electronics, size: [0.7, 0.68, 1.15], rests: floor,
   aliases: [photocopier]}
- {name: scanner, mid: office machine, top: electronics, size: [0.45, 0.3, 0.1], rests: furniture}
- {name: projector, mid: office machine, top: electronics, size: [0.32, 0.25, 0.11], rests: any}
- {name: telephone, mid: office machine, top: electronics, size: [0.21, 0.2, 0.11], rests: furniture,
   aliases: [phone]}
- {name: fax machine, mid: office machine, top: electronics, size: [0.38, 0.35, 0.24], rests: furniture}
- {name: paper shredder, mid: office machine, top: electronics, size: [0.35, 0.24, 0.48], rests: floor,
   aliases: [shredder]}
- {name: calculator, mid: office machine, top: electronics, size: [0.09, 0.16, 0.02], rests: furniture}
- {name: cash register, mid: office machine, top: electronics, size: [0.38, 0.42, 0.28], rests: furniture}
- {name: 3d printer, mid: office machine, top: electronics, size: [0.45, 0.45, 0.5], rests: furniture}
- {name: typewriter, mid: office machine, top: electronics, size: [0.36, 0.34, 0.15], rests: furniture}

- {name: speaker, mid: gadget, top: electronics, size: [0.2, 0.23, 0.35], rests: any, aliases: [loudspeaker]}
- {name: cell phone, mid: gadget, top: electronics, size: [0.07, 0.15, 0.01], rests: furniture,
   aliases: [mobile phone, smartphone]}
- {name: remote control, mid: gadget, top: electronics, size: [0.05, 0.18, 0.02], rests: furniture,
   aliases: [remote]}
- {name: headphones, mid: gadget, top: electronics, size: [0.17, 0.18, 0.08], rests: furniture}
- {name: camera, mid: gadget, top: electronics, size: [0.13, 0.09, 0.09], rests: furniture}
- {name: alarm clock, mid: gadget, top: electronics, size: [0.14, 0.08, 0.09], rests: furniture}
- {name: radio, mid: gadget, top: electronics, size: [0.28, 0.12, 0.16], rests: furniture}
- {name: stereo, mid: gadget, top: electronics, size: [0.43, 0.32, 0.2], rests: furniture,
   aliases: [amplifier, hi-fi]}
- {name: record player, mid: gadget, top: electronics, size: [0.44, 0.36, 0.13], rests: furniture,
   aliases: [turntable]}
- {name: dvd player, mid: gadget, top: electronics, size: [0.42, 0.26, 0.06], rests: furniture,
   aliases: [set-top box, cable box, vcr]}
- {name: game console, mid: gadget, top: electronics, size: [0.3, 0.25, 0.08], rests: furniture}
- {name: game controller, mid: gadget, top: electronics, size: [0.16, 0.11, 0.06], rests: furniture,
   aliases: [gamepad]}
- {name: microphone, mid: gadget, top: electronics, size: [0.08, 0.08, 0.22], rests: any}
- {name: flashlight, mid: gadget, top: electronics, size: [0.04, 0.17, 0.04], rests: furniture,
   aliases: [torch]}
- {name: tripod, mid: gadget, top: electronics, size: [0.6, 0.6, 1.35], rests: floor}
- {name: robot, mid: gadget, top: electronics, size: varies, rests: any}

- {name: power strip, mid: electrical supply, top: electronics, size: [0.3, 0.06, 0.04], rests: any,
   aliases: [extension cord]}
- {name: cable, mid: electrical supply, top: electronics, size: varies, rests: any, aliases: [cord, wire]}
- {name: charger, mid: electrical supply, top: electronics, size: [0.06, 0.09, 0.03], rests: any,
   aliases: [power adapter]}
- {name: battery, mid: electrical supply, top: electronics, size: varies, rests: any}

- {name: toilet, mid: plumbing fixture, top: fixture, size: [0.42, 0.7, 0.76], rests: floor}
- {name: urinal, mid: plumbing fixture, top: fixture, size: [0.38, 0.34, 0.62], rests: wall}
- {name: bathtub, mid: plumbing fixture, top: fixture, size: [1.58, 0.77, 0.52], rests: floor,
   aliases: [tub, bath]}
- {name: shower, mid: plumbing fixture, top: fixture, size: [0.92, 0.92, 2.05], rests: floor,
   aliases: [shower stall]}
- {name: sink, mid: plumbing fixture, top: fixture, size: [0.56, 0.46, 0.22], rests: furniture,
   aliases: [washbasin, kitchen sink]}
- {name: faucet, mid: plumbing fixture, top: fixture, size: [0.15, 0.18, 0.22], rests: furniture,
   aliases: [tap]}
- {name: radiator, mid: plumbing fixture, top: fixture, size: [0.95, 0.13, 0.6], rests: wall}
- {name: shower head, mid: plumbing fixture, top: fixture, size: [0.14, 0.2, 0.15], rests: wall}
- {name: bidet, mid: plumbing fixture, top: fixture, size: [0.37, 0.56, 0.4], rests: floor}
- {name: drinking fountain, mid: plumbing fixture, top: fixture, size: [0.45, 0.46, 0.55], rests: wall,
   aliases: [water fountain]}
- {name: pipe, mid: plumbing fixture, top: fixture, size: varies, rests: any}

- {name: lamp, mid: lighting, top: fixture, size: [0.35, 0.35, 0.6], rests: any, aliases: [table lamp]}
- {name: table lamp, mid: lighting, top: fixture, size: [0.33, 0.33, 0.56], rests: furniture}
- {name: desk lamp, mid: lighting, top: fixture, size: [0.18, 0.32, 0.45], rests: furniture}
- {name: floor lamp, mid: lighting, top: fixture, size: [0.38, 0.38, 1.6], rests: floor}
- {name: ceiling light, mid: lighting, top: fixture, size: [0.45, 0.45, 0.15], rests: ceiling,
   aliases: [ceiling lamp]}
- {name: chandelier, mid: lighting, top: fixture, size: [0.65, 0.65, 0.6], rests: ceiling}
- {name: wall lamp, mid: lighting, top: fixture, size: [0.2, 0.17, 0.26], rests: wall,
   aliases: [sconce, wall light]}
- {name: pendant light, mid: lighting, top: fixture, size: [0.32, 0.32, 0.45], rests: ceiling,
   aliases: [hanging lamp]}
- {name: lantern, mid: lighting, top: fixture, size: [0.17, 0.17, 0.32], rests: any}
- {name: light bulb, mid: lighting, top: fixture, size: [0.06, 0.06, 0.11], rests: any}

- {name: light switch, mid: wall fitting, top: fixture, size: [0.08, 0.02, 0.12], rests: wall}
- {name: power outlet, mid: wall fitting, top: fixture, size: [0.08, 0.02, 0.12], rests: wall,
   aliases: [wall socket]}
- {name: thermostat, mid: wall fitting, top: fixture, size: [0.11, 0.03, 0.09], rests: wall}
- {name: soap dispenser, mid: wall fitting, top: fixture, size: [0.11, 0.1, 0.22], rests: any}
- {name: paper towel dispenser, mid: wall fitting, top: fixture, size: [0.3, 0.18, 0.38], rests: wall}
- {name: towel rack, mid: wall fitting, top: fixture, size: [0.62, 0.09, 0.06], rests: wall,
   aliases: [towel bar]}
- {name: fire extinguisher, mid: wall fitting, top: fixture, size: [0.17, 0.15, 0.5], rests: any}
- {name: smoke detector, mid: wall fitting, top: fixture, size: [0.13, 0.13, 0.04], rests: ceiling}
- {name: air vent, mid: wall fitting, top: fixture, size: [0.38, 0.03, 0.25], rests: any, aliases: [vent]}
- {name: fire alarm, mid: wall fitting, top: fixture, size: [0.12, 0.06, 0.14], rests: wall}
- {name: exit sign, mid: wall fitting, top: fixture, size: [0.32, 0.06, 0.2], rests: any}
- {name: security camera, mid: wall fitting, top: fixture, size: [0.11, 0.17, 0.11], rests: any}
- {name: electrical panel, mid: wall fitting, top: fixture, size: [0.4, 0.12, 0.62], rests: wall,
   aliases: [fuse box]}
- {name: intercom, mid: wall fitting, top: fixture, size: [0.12, 0.04, 0.2], rests: wall}
- {name: coat hook, mid: wall fitting, top: fixture, size: [0.05, 0.07, 0.1], rests: wall, aliases: [hook]}
- {name: door handle, mid: wall fitting, top: fixture, size: [0.13, 0.06, 0.06], rests: any,
   aliases: [doorknob]}
- {name: grab bar, mid: wall fitting, top: fixture, size: [0.62, 0.08, 0.05], rests: wall}
- {name: toilet paper holder, mid: wall fitting, top: fixture, size: [0.17, 0.1, 0.1], rests: wall,
   aliases: [toilet paper dispenser]}
- {name: mailbox, mid: wall fitting, top: fixture, size: [0.36, 0.16, 0.34], rests: wall,
   aliases: [letterbox]}
- {name: first aid kit, mid: wall fitting, top: fixture, size: [0.28, 0.11, 0.22], rests: any}

- {name: whiteboard, mid: display board, top: fixture, size: [1.7, 0.05, 1.1], rests: wall}
- {name: blackboard, mid: display board, top: fixture, size: [2.2, 0.05, 1.15], rests: wall,
   aliases: [chalkboard]}
- {name: bulletin board, mid: display board, top: fixture, size: [1.15, 0.04, 0.88], rests: wall,
   aliases: [noticeboard]}
- {name: board, mid: display board, top: fixture, size: [1.2, 0.05, 0.9], rests: any}
- {name: sign, mid: display board, top: fixture, size: [0.35, 0.03, 0.25], rests: wall}
- {name: pegboard, mid: display board, top: fixture, size: [1.1, 0.04, 0.75], rests: wall}
- {name: dartboard, mid: display board, top: fixture, size: [0.45, 0.04, 0.45], rests: wall}

- {name: door, mid: opening, top: building part, size: [0.88, 0.1, 2.03], rests: floor}
- {name: window, mid: opening, top: building part, size: [1.25, 0.14, 1.25], rests: wall}
- {name: shower door, mid: opening, top: building part, size: [0.78, 0.05, 1.85], rests: any}
- {name: garage door, mid: opening, top: building part, size: [2.6, 0.1, 2.15], rests: floor}
- {name: elevator, mid: opening, top: building part, size: [1.1, 0.15, 2.1], rests: floor}

- {name: stairs, mid: room structure, top: building part, size: varies, rests: floor, aliases: [staircase]}
- {name: column, mid: room structure, top: building part, size: [0.42, 0.42, 2.6], rests: floor,
   aliases: [pillar]}
- {name: fireplace, mid: room structure, top: building part, size: [1.35, 0.42, 1.15], rests: floor}
- {name: partition, mid: room structure, top: building part, size: [1.5, 0.07, 1.55], rests: floor,
   aliases: [room divider]}
- {name: railing, mid: room structure, top: building part, size: varies, rests: any,
   aliases: [handrail, banister]}

- {name: picture, mid: wall decoration, top: decoration, size: [0.55, 0.04, 0.5], rests: wall,
   aliases: [picture frame, framed picture]}
- {name: painting, mid: wall decoration, top: decoration, size: [0.75, 0.04, 0.62], rests: wall}
- {name: poster, mid: wall decoration, top: decoration, size: [0.58, 0.02, 0.8], rests: wall}
- {name: mirror, mid: wall decoration, top: decoration, size: [0.72, 0.04, 0.95], rests: wall}
- {name: clock, mid: wall decoration, top: decoration, size: [0.3, 0.05, 0.3], rests: wall,
   aliases: [wall clock]}
- {name: calendar, mid: wall decoration, top: decoration, size: [0.3, 0.02, 0.48], rests: wall}
- {name: map, mid: wall decoration, top: decoration, size: [0.95, 0.02, 0.68], rests: wall}
- {name: flag, mid: wall decoration, top: decoration, size: [0.9, 0.05, 0.62], rests: any, aliases: [banner]}
- {name: wreath, mid: wall decoration, top: decoration, size: [0.45, 0.1, 0.45], rests: wall}
- {name: tapestry, mid: wall decoration, top: decoration, size: [1.1, 0.02, 1.3], rests: wall,
   aliases: [wall hanging]}

- {name: plant, mid: ornament, top: decoration, size: [0.45, 0.45, 0.7], rests: any,
   aliases: [potted plant, houseplant]}
- {name: flowers, mid: ornament, top: decoration, size: [0.3, 0.3, 0.4], rests: furniture,
   aliases: [bouquet]}
- {name: vase, mid: ornament, top: decoration, size: [0.16, 0.16, 0.3], rests: furniture}
- {name: candle, mid: ornament, top: decoration, size: [0.07, 0.07, 0.14], rests: furniture}
- {name: statue, mid: ornament, top: decoration, size: varies, rests: any, aliases: [sculpture]}
- {name: flower pot, mid: ornament, top: decoration, size: [0.22, 0.22, 0.2], rests: any, aliases: [planter]}
- {name: figurine, mid: ornament, top: decoration, size: [0.08, 0.07, 0.16], rests: furniture}
- {name: candlestick, mid: ornament, top: decoration, size: [0.1, 0.1, 0.24], rests: furniture,
   aliases: [candle holder]}
- {name: trophy, mid: ornament, top: decoration, size: [0.13, 0.11, 0.3], rests: furniture}
- {name: globe, mid: ornament, top: decoration, size: [0.31, 0.31, 0.42], rests: furniture}
- {name: aquarium, mid: ornament, top: decoration, size: [0.75, 0.34, 0.44], rests: furniture,
   aliases: [fish tank]}
- {name: christmas tree, mid: ornament, top: decoration, size: [1.05, 1.05, 1.85], rests: floor}
- {name: balloon, mid: ornament, top: decoration, size: [0.27, 0.27, 0.34], rests: any}

- {name: pillow, mid: bedding, top: textile, size: [0.55, 0.3, 0.32], rests: furniture, aliases: [cushion]}
- {name: cushion, mid: bedding, top: textile, size: [0.45, 0.22, 0.4], rests: furniture,
   aliases: [throw pillow]}
- {name: blanket, mid: bedding, top: textile, size: varies, rests: furniture, aliases: [quilt, duvet]}
- {name: sleeping bag, mid: bedding, top: textile, size: varies, rests: any}

- {name: curtain, mid: drapery, top: textile, size: [1.2, 0.15, 2.0], rests: wall, aliases: [drapes]}
- {name: shower curtain, mid: drapery, top: textile, size: [1.1, 0.14, 1.8], rests: wall}
- {name: blinds, mid: drapery, top: textile, size: [1.15, 0.06, 1.25], rests: wall, aliases: [window blinds]}

- {name: rug, mid: floor covering, top: textile, size: [2.0, 1.4, 0.02], rests: floor, aliases: [carpet]}
- {name: mat, mid: floor covering, top: textile, size: [0.75, 0.48, 0.02], rests: floor,
   aliases: [doormat, bath mat]}

- {name: towel, mid: linen, top: textile, size: [0.38, 0.1, 0.55], rests: any,
   aliases: [bath towel, hand towel]}
- {name: cloth, mid: linen, top: textile, size: varies, rests: any}
- {name: tablecloth, mid: linen, top: textile, size: varies, rests: furniture}
- {name: placemat, mid: linen, top: textile, size: [0.44, 0.31, 0.01], rests: furniture}
- {name: napkin, mid: linen, top: textile, size: [0.16, 0.16, 0.02], rests: furniture}
- {name: oven mitt, mid: linen, top: textile, size: [0.17, 0.04, 0.3], rests: any}

- {name: clothes, mid: clothing, top: personal item, size: varies, rests: any, aliases: [clothing]}
- {name: jacket, mid: clothing, top: personal item, size: [0.5, 0.22, 0.75], rests: any, aliases: [coat]}
- {name: hat, mid: clothing, top: personal item, size: [0.24, 0.26, 0.13], rests: any, aliases: [cap]}
- {name: shoe, mid: clothing, top: personal item, size: [0.12, 0.28, 0.11], rests: floor, aliases: [sneaker]}
- {name: shirt, mid: clothing, top: personal item, size: varies, rests: any, aliases: [t-shirt]}
- {name: sweater, mid: clothing, top: personal item, size: varies, rests: any, aliases: [hoodie]}
- {name: trousers, mid: clothing, top: personal item, size: varies, rests: any, aliases: [pants, jeans]}
- {name: dress, mid: clothing, top: personal item, size: [0.45, 0.1, 1.05], rests: any}
- {name: bathrobe, mid: clothing, top: personal item, size: [0.48, 0.18, 1.15], rests: any, aliases: [robe]}
- {name: apron, mid: clothing, top: personal item, size: [0.45, 0.05, 0.82], rests: any}
- {name: scarf, mid: clothing, top: personal item, size: varies, rests: any}
- {name: glove, mid: clothing, top: personal item, size: [0.12, 0.24, 0.04], rests: any}
- {name: sock, mid: clothing, top: personal item, size: [0.1, 0.24, 0.03], rests: any}
- {name: boot, mid: clothing, top: personal item, size: [0.12, 0.29, 0.28], rests: floor}
- {name: slipper, mid: clothing, top: personal item, size: [0.11, 0.27, 0.06], rests: floor,
   aliases: [sandal]}
- {name: helmet, mid: clothing, top: personal item, size: [0.23, 0.28, 0.18], rests: any, aliases: [hard hat]}
- {name: hanger, prompt: clothes hanger, mid: clothing, top: personal item, size: [0.43, 0.02, 0.22], rests: any,
   aliases: [coat hanger, clothes hanger]}

- {name: bag, mid: luggage, top: personal item, size: [0.38, 0.24, 0.33], rests: any}
- {name: backpack, mid: luggage, top: personal item, size: [0.34, 0.25, 0.45], rests: any,
   aliases: [rucksack]}
- {name: handbag, mid: luggage, top: personal item, size: [0.33, 0.14, 0.26], rests: any, aliases: [purse]}
- {name: suitcase, mid: luggage, top: personal item, size: [0.45, 0.27, 0.66], rests: floor}
- {name: umbrella, mid: luggage, top: personal item, size: [0.08, 0.08, 0.85], rests: any}
- {name: briefcase, mid: luggage, top: personal item, size: [0.43, 0.12, 0.33], rests: any}
- {name: duffel bag, mid: luggage, top: personal item, size: [0.58, 0.3, 0.3], rests: any, aliases: [gym bag]}
- {name: shopping bag, mid: luggage, top: personal item, size: [0.34, 0.18, 0.38], rests: any,
   aliases: [paper bag, tote bag]}
- {name: plastic bag, mid: luggage, top: personal item, size: [0.32, 0.22, 0.3], rests: any}
- {name: stroller, mid: luggage, top: personal item, size: [0.56, 0.88, 1.02], rests: floor, aliases: [pram]}

- {name: eyeglasses, mid: accessory, top: personal item, size: [0.14, 0.12, 0.04], rests: furniture,
   aliases: [glasses, sunglasses]}
- {name: watch, prompt: wristwatch, mid: accessory, top: personal item, size: [0.05, 0.08, 0.03], rests: furniture,
   aliases: [wristwatch]}
- {name: wallet, mid: accessory, top: personal item, size: [0.11, 0.09, 0.02], rests: furniture}
- {name: keys, mid: accessory, top: personal item, size: [0.06, 0.09, 0.02], rests: any, aliases: [key]}
- {name: walking stick, mid: accessory, top: personal item, size: [0.12, 0.04, 0.92], rests: floor,
   aliases: [cane, crutch]}

- {name: toothbrush, mid: toiletry, top: personal item, size: [0.02, 0.02, 0.19], rests: furniture}
- {name: toothpaste, mid: toiletry, top: personal item, size: [0.04, 0.17, 0.03], rests: furniture}
- {name: soap, mid: toiletry, top: personal item, size: [0.09, 0.06, 0.03], rests: furniture,
   aliases: [bar of soap, soap dish]}
- {name: shampoo, mid: toiletry, top: personal item, size: [0.07, 0.05, 0.21], rests: any,
   aliases: [shampoo bottle, lotion]}
- {name: hairbrush, mid: toiletry, top: personal item, size: [0.07, 0.23, 0.04], rests: furniture,
   aliases: [comb]}
- {name: razor, mid: toiletry, top: personal item, size: [0.04, 0.14, 0.03], rests: furniture,
   aliases: [shaver]}
- {name: perfume, mid: toiletry, top: personal item, size: [0.06, 0.04, 0.11], rests: furniture}
- {name: pill bottle, mid: toiletry, top: personal item, size: [0.05, 0.05, 0.09], rests: furniture}

- {name: trash can, mid: waste container, top: container, size: [0.35, 0.32, 0.48], rests: floor,
   aliases: [garbage bin, garbage can, trash bin, wastebasket]}
- {name: recycling bin, mid: waste container, top: container, size: [0.42, 0.34, 0.56], rests: floor,
   aliases: [recycle bin]}
- {name: bin, mid: waste container, top: container, size: [0.42, 0.34, 0.36], rests: any}
- {name: trash bag, mid: waste container, top: container, size: [0.48, 0.45, 0.58], rests: floor,
   aliases: [garbage bag]}

- {name: box, mid: storage container, top: container, size: [0.4, 0.32, 0.27], rests: any,
   aliases: [cardboard box, carton]}
- {name: basket, mid: storage container, top: container, size: [0.4, 0.31, 0.26], rests: any}
- {name: laundry basket, mid: storage container, top: container, size: [0.52, 0.4, 0.5], rests: floor,
   aliases: [hamper, laundry hamper]}
- {name: crate, mid: storage container, top: container, size: [0.45, 0.34, 0.3], rests: any}
- {name: bucket, mid: storage container, top: container, size: [0.29, 0.29, 0.3], rests: floor,
   aliases: [pail]}
- {name: storage bin, mid: storage container, top: container, size: [0.52, 0.38, 0.32], rests: any,
   aliases: [storage box, plastic bin]}
- {name: food container, mid: storage container, top: container, size: [0.19, 0.14, 0.09], rests: furniture,
   aliases: [lunch box, tupperware]}
- {name: jar, mid: storage container, top: container, size: [0.09, 0.09, 0.14], rests: furniture,
   aliases: [canister]}
- {name: can, prompt: tin can, mid: storage container, top: container, size: [0.07, 0.07, 0.12], rests: furniture,
   aliases: [tin can, soda can]}
- {name: cooler, prompt: cool box, mid: storage container, top: container, size: [0.56, 0.36, 0.38], rests: floor,
   aliases: [cool box]}
- {name: barrel, mid: storage container, top: container, size: [0.58, 0.58, 0.88], rests: floor}
- {name: gas cylinder, mid: storage container, top: container, size: [0.28, 0.28, 0.75], rests: floor,
   aliases: [propane tank]}
- {name: jerrycan, mid: storage container, top: container, size: [0.34, 0.17, 0.42], rests: floor,
   aliases: [gas can]}
- {name: pallet, mid: storage container, top: container, size: [1.2, 0.9, 0.14], rests: floor}
- {name: watering can, mid: storage container, top: container, size: [0.42, 0.17, 0.3], rests: any}

- {name: cup, mid: tableware, top: household item, size: [0.1, 0.09, 0.11], rests: furniture, aliases: [mug]}
- {name: wine glass, mid: tableware, top: household item, size: [0.08, 0.08, 0.2], rests: furniture}
- {name: bottle, mid: tableware, top: household item, size: [0.08, 0.08, 0.24], rests: furniture,
   aliases: [water bottle]}
- {name: bowl, mid: tableware, top: household item, size: [0.18, 0.18, 0.08], rests: furniture}
- {name: plate, mid: tableware, top: household item, size: [0.25, 0.25, 0.03], rests: furniture,
   aliases: [dish]}
- {name: tray, mid: tableware, top: household item, size: [0.42, 0.3, 0.04], rests: furniture}
- {name: drinking glass, mid: tableware, top: household item, size: [0.08, 0.08, 0.13], rests: furniture,
   aliases: [glass, tumbler]}
- {name: wine bottle, mid: tableware, top: household item, size: [0.08, 0.08, 0.31], rests: furniture}
- {name: thermos, mid: tableware, top: household item, size: [0.09, 0.09, 0.27], rests: furniture,
   aliases: [flask]}
- {name: pitcher, prompt: water pitcher, mid: tableware, top: household item, size: [0.19, 0.13, 0.23], rests: furniture,
   aliases: [jug]}
- {name: teapot, mid: tableware, top: household item, size: [0.23, 0.15, 0.15], rests: furniture}
- {name: coffee pot, mid: tableware, top: household item, size: [0.19, 0.14, 0.19], rests: furniture}
- {name: fork, mid: tableware, top: household item, size: [0.03, 0.19, 0.02], rests: furniture}
- {name: knife, mid: tableware, top: household item, size: [0.03, 0.26, 0.02], rests: furniture}
- {name: spoon, mid: tableware, top: household item, size: [0.04, 0.18, 0.02], rests: furniture}
- {name: salt shaker, mid: tableware, top: household item, size: [0.05, 0.05, 0.11], rests: furniture,
   aliases: [pepper mill]}
- {name: coaster, prompt: drink coaster, mid: tableware, top: household item, size: [0.1, 0.1, 0.01], rests: furniture}

- {name: pot, mid: cookware, top: household item, size: [0.28, 0.24, 0.16], rests: furniture,
   aliases: [cooking pot, saucepan]}
- {name: pan, mid: cookware, top: household item, size: [0.44, 0.27, 0.06], rests: furniture,
   aliases: [frying pan]}
- {name: cutting board, mid: cookware, top: household item, size: [0.38, 0.26, 0.02], rests: furniture,
   aliases: [chopping board]}
- {name: dish rack, mid: cookware, top: household item, size: [0.44, 0.34, 0.16], rests: furniture}
- {name: knife block, mid: cookware, top: household item, size: [0.12, 0.2, 0.3], rests: furniture}
- {name: utensil holder, mid: cookware, top: household item, size: [0.14, 0.14, 0.3], rests: furniture}
- {name: spatula, mid: cookware, top: household item, size: [0.08, 0.32, 0.03], rests: any}
- {name: ladle, mid: cookware, top: household item, size: [0.09, 0.31, 0.06], rests: any}
- {name: colander, mid: cookware, top: household item, size: [0.28, 0.25, 0.13], rests: furniture,
   aliases: [strainer]}
- {name: baking tray, mid: cookware, top: household item, size: [0.42, 0.3, 0.03], rests: furniture,
   aliases: [baking sheet]}
- {name: bread box, mid: cookware, top: household item, size: [0.38, 0.24, 0.19], rests: furniture,
   aliases: [bread bin]}

- {name: book, mid: stationery, top: household item, size: [0.17, 0.22, 0.12], rests: furniture}
- {name: paper, mid: stationery, top: household item, size: [0.22, 0.3, 0.03], rests: furniture,
   aliases: [sheet of paper]}
- {name: magazine, mid: stationery, top: household item, size: [0.21, 0.28, 0.02], rests: furniture}
- {name: binder, mid: stationery, top: household item, size: [0.06, 0.29, 0.31], rests: furniture,
   aliases: [ring binder]}
- {name: stapler, mid: stationery, top: household item, size: [0.04, 0.16, 0.06], rests: furniture}
- {name: notebook, mid: stationery, top: household item, size: [0.18, 0.24, 0.02], rests: furniture,
   aliases: [notepad]}
- {name: folder, mid: stationery, top: household item, size: [0.24, 0.32, 0.02], rests: furniture}
- {name: envelope, mid: stationery, top: household item, size: [0.23, 0.12, 0.01], rests: furniture}
- {name: newspaper, mid: stationery, top: household item, size: [0.3, 0.38, 0.02], rests: furniture}
- {name: clipboard, mid: stationery, top: household item, size: [0.23, 0.32, 0.02], rests: any}
- {name: sticky note, mid: stationery, top: household item, size: [0.08, 0.08, 0.01], rests: any,
   aliases: [post-it note]}
- {name: pen, mid: stationery, top: household item, size: [0.01, 0.14, 0.01], rests: furniture,
   aliases: [pencil, marker]}
- {name: pen holder, mid: stationery, top: household item, size: [0.09, 0.09, 0.16], rests: furniture,
   aliases: [pencil cup]}
- {name: scissors, mid: stationery, top: household item, size: [0.08, 0.2, 0.01], rests: furniture}
- {name: tape, prompt: roll of tape, mid: stationery, top: household item, size: [0.1, 0.1, 0.04], rests: furniture,
   aliases: [roll of tape, duct tape]}
- {name: tape dispenser, mid: stationery, top: household item, size: [0.06, 0.15, 0.07], rests: furniture}
- {name: hole punch, mid: stationery, top: household item, size: [0.12, 0.13, 0.07], rests: furniture}
- {name: paper cutter, mid: stationery, top: household item, size: [0.34, 0.48, 0.09], rests: furniture}
- {name: paper tray, mid: stationery, top: household item, size: [0.26, 0.34, 0.16], rests: furniture,
   aliases: [letter tray, desk organizer]}
- {name: whiteboard eraser, mid: stationery, top: household item, size: [0.13, 0.05, 0.03], rests: any,
   aliases: [eraser]}
- {name: ruler, mid: stationery, top: household item, size: [0.03, 0.31, 0.01], rests: furniture}

- {name: toilet paper, mid: cleaning supply, top: household item, size: [0.12, 0.12, 0.11], rests: any,
   aliases: [toilet paper roll, toilet tissue]}
- {name: paper towel roll, mid: cleaning supply, top: household item, size: [0.13, 0.13, 0.28], rests: furniture,
   aliases: [paper towel]}
- {name: tissue box, mid: cleaning supply, top: household item, size: [0.23, 0.12, 0.09], rests: furniture}
- {name: broom, mid: cleaning supply, top: household item, size: [0.28, 0.07, 1.3], rests: floor}
- {name: ironing board, mid: cleaning supply, top: household item, size: [1.35, 0.38, 0.88], rests: floor}
- {name: ladder, mid: cleaning supply, top: household item, size: [0.48, 0.7, 1.5], rests: floor,
   aliases: [stepladder]}
- {name: mop, mid: cleaning supply, top: household item, size: [0.3, 0.14, 1.3], rests: floor}
- {name: dustpan, mid: cleaning supply, top: household item, size: [0.24, 0.3, 0.09], rests: any}
- {name: sponge, mid: cleaning supply, top: household item, size: [0.11, 0.07, 0.04], rests: furniture}
- {name: spray bottle, mid: cleaning supply, top: household item, size: [0.1, 0.07, 0.27], rests: any}
- {name: detergent, mid: cleaning supply, top: household item, size: [0.17, 0.11, 0.29], rests: any,
   aliases: [dish soap, laundry detergent]}
- {name: toilet brush, mid: cleaning supply, top: household item, size: [0.11, 0.11, 0.4], rests: floor}
- {name: plunger, mid: cleaning supply, top: household item, size: [0.14, 0.14, 0.52], rests: floor}

- {name: apple, mid: food, top: household item, size: [0.08, 0.08, 0.08], rests: furniture}
- {name: banana, mid: food, top: household item, size: [0.19, 0.1, 0.04], rests: furniture}
- {name: orange, prompt: orange fruit, mid: food, top: household item, size: [0.08, 0.08, 0.08], rests: furniture}
- {name: fruit, mid: food, top: household item, size: varies, rests: furniture}
- {name: vegetable, mid: food, top: household item, size: varies, rests: furniture}
- {name: bread, mid: food, top: household item, size: [0.26, 0.12, 0.11], rests: furniture, aliases: [loaf]}
- {name: cake, mid: food, top: household item, size: [0.23, 0.23, 0.1], rests: furniture}
- {name: pizza, mid: food, top: household item, size: [0.31, 0.31, 0.03], rests: furniture}
- {name: sandwich, mid: food, top: household item, size: [0.13, 0.11, 0.05], rests: furniture}
- {name: cereal box, mid: food, top: household item, size: [0.2, 0.07, 0.29], rests: furniture}
- {name: milk carton, mid: food, top: household item, size: [0.08, 0.08, 0.22], rests: furniture}
- {name: snack bag, mid: food, top: household item, size: [0.18, 0.08, 0.25], rests: furniture,
   aliases: [bag of chips]}

- {name: pet bed, mid: pet supply, top: household item, size: [0.68, 0.54, 0.18], rests: floor,
   aliases: [dog bed, cat bed]}
- {name: litter box, mid: pet supply, top: household item, size: [0.42, 0.52, 0.24], rests: floor}
- {name: cat tree, mid: pet supply, top: household item, size: [0.55, 0.52, 1.25], rests: floor,
   aliases: [scratching post]}
- {name: cage, mid: pet supply, top: household item, size: [0.62, 0.46, 0.58], rests: any,
   aliases: [birdcage]}

- {name: piano, mid: musical instrument, top: leisure item, size: [1.48, 0.6, 1.2], rests: floor}
- {name: guitar, mid: musical instrument, top: leisure item, size: [0.38, 0.13, 1.0], rests: any}
- {name: electronic keyboard, mid: musical instrument, top: leisure item, size: [1.05, 0.34, 0.13], rests: any,
   aliases: [synthesizer]}
- {name: drum kit, mid: musical instrument, top: leisure item, size: [1.5, 1.2, 1.1], rests: floor,
   aliases: [drum]}
- {name: violin, mid: musical instrument, top: leisure item, size: [0.21, 0.1, 0.6], rests: any}
- {name: music stand, mid: musical instrument, top: leisure item, size: [0.48, 0.42, 1.2], rests: floor}

- {name: toy, mid: toy, top: leisure item, size: varies, rests: any}
- {name: stuffed animal, mid: toy, top: leisure item, size: [0.26, 0.22, 0.32], rests: any,
   aliases: [teddy bear]}
- {name: ball, mid: toy, top: leisure item, size: [0.22, 0.22, 0.22], rests: any}
- {name: doll, mid: toy, top: leisure item, size: [0.17, 0.1, 0.36], rests: any}
- {name: dollhouse, mid: toy, top: leisure item, size: [0.62, 0.32, 0.62], rests: any}
- {name: toy car, mid: toy, top: leisure item, size: [0.09, 0.18, 0.08], rests: any}
- {name: board game, mid: toy, top: leisure item, size: [0.34, 0.26, 0.07], rests: furniture}

- {name: bicycle, mid: exercise equipment, top: leisure item, size: [1.72, 0.55, 1.02], rests: floor,
   aliases: [bike]}
- {name: treadmill, mid: exercise equipment, top: leisure item, size: [0.85, 1.85, 1.4], rests: floor}
- {name: exercise bike, mid: exercise equipment, top: leisure item, size: [0.55, 1.1, 1.25], rests: floor}
- {name: elliptical trainer, mid: exercise equipment, top: leisure item, size: [0.68, 1.7, 1.62], rests: floor}
- {name: rowing machine, mid: exercise equipment, top: leisure item, size: [0.56, 2.2, 0.7], rests: floor}
- {name: weight bench, mid: exercise equipment, top: leisure item, size: [0.55, 1.25, 0.5], rests: floor}
- {name: dumbbell, mid: exercise equipment, top: leisure item, size: [0.3, 0.12, 0.12], rests: any}
- {name: yoga mat, mid: exercise equipment, top: leisure item, size: varies, rests: floor}
- {name: skateboard, mid: exercise equipment, top: leisure item, size: [0.21, 0.8, 0.11], rests: floor}
- {name: scooter, mid: exercise equipment, top: leisure item, size: [0.44, 0.95, 1.0], rests: floor}
- {name: tennis racket, mid: exercise equipment, top: leisure item, size: [0.27, 0.03, 0.68], rests: any,
   aliases: [racket]}

- {name: person, mid: human, top: living thing, size: [0.52, 0.38, 1.65], rests: any}

- {name: cat, mid: pet, top: living thing, size: [0.45, 0.18, 0.28], rests: any}
- {name: dog, mid: pet, top: living thing, size: varies, rests: any}
- {name: bird, mid: pet, top: living thing, size: varies, rests: any}

- {name: hammer, mid: hand tool, top: tool, size: [0.13, 0.32, 0.03], rests: any, aliases: [mallet]}
- {name: screwdriver, mid: hand tool, top: tool, size: [0.03, 0.21, 0.03], rests: any}
- {name: wrench, mid: hand tool, top: tool, size: [0.05, 0.22, 0.02], rests: any, aliases: [spanner]}
- {name: pliers, mid: hand tool, top: tool, size: [0.06, 0.19, 0.02], rests: any}
- {name: saw, prompt: hand saw, mid: hand tool, top: tool, size: [0.14, 0.55, 0.03], rests: any,
   aliases: [hand saw]}
- {name: clamp, mid: hand tool, top: tool, size: [0.11, 0.26, 0.03], rests: any}
- {name: vise, mid: hand tool, top: tool, size: [0.17, 0.34, 0.18], rests: furniture, aliases: [vice]}
- {name: tape measure, mid: hand tool, top: tool, size: [0.08, 0.04, 0.08], rests: any}
- {name: spirit level, mid: hand tool, top: tool, size: [0.6, 0.03, 0.06], rests: any}
- {name: paintbrush, mid: hand tool, top: tool, size: [0.05, 0.23, 0.02], rests: any}
- {name: shovel, mid: hand tool, top: tool, size: [0.23, 0.1, 1.25], rests: floor, aliases: [spade]}
- {name: rake, mid: hand tool, top: tool, size: [0.42, 0.1, 1.55], rests: floor}
- {name: axe, mid: hand tool, top: tool, size: [0.17, 0.04, 0.65], rests: any}

- {name: drill, prompt: power drill, mid: power tool, top: tool, size: [0.22, 0.08, 0.23], rests: any,
   aliases: [power drill]}
- {name: circular saw, mid: power tool, top: tool, size: [0.32, 0.24, 0.25], rests: any}
- {name: sander, mid: power tool, top: tool, size: [0.24, 0.13, 0.15], rests: any}
- {name: angle grinder, mid: power tool, top: tool, size: [0.31, 0.12, 0.11], rests: any}
- {name: soldering iron, mid: power tool, top: tool, size: [0.14, 0.18, 0.12], rests: furniture}
- {name: glue gun, mid: power tool, top: tool, size: [0.17, 0.04, 0.15], rests: furniture}

- {name: table saw, mid: workshop machine, top: tool, size: [0.9, 0.75, 0.95], rests: floor}
- {name: miter saw, mid: workshop machine, top: tool, size: [0.55, 0.62, 0.52], rests: furniture}
- {name: band saw, mid: workshop machine, top: tool, size: [0.62, 0.52, 1.6], rests: floor}
- {name: drill press, mid: workshop machine, top: tool, size: [0.36, 0.56, 1.25], rests: any}
- {name: lathe, mid: workshop machine, top: tool, size: [1.45, 0.58, 1.15], rests: floor}
- {name: milling machine, mid: workshop machine, top: tool, size: [1.25, 1.15, 1.85], rests: floor,
   aliases: [cnc machine]}
- {name: bench grinder, mid: workshop machine, top: tool, size: [0.38, 0.22, 0.26], rests: furniture}
- {name: laser cutter, mid: workshop machine, top: tool, size: [1.0, 0.65, 0.42], rests: any}
- {name: welder, prompt: welding machine, mid: workshop machine, top: tool, size: [0.27, 0.48, 0.42], rests: any,
   aliases: [welding machine]}
- {name: air compressor, mid: workshop machine, top: tool, size: [0.68, 0.36, 0.68], rests: floor}
- {name: generator, mid: workshop machine, top: tool, size: [0.62, 0.48, 0.5], rests: floor}
- {name: lawn mower, mid: workshop machine, top: tool, size: [0.55, 1.35, 1.0], rests: floor}
- {name: robot arm, mid: workshop machine, top: tool, size: varies, rests: any}

- {name: toolbox, mid: workshop equipment, top: tool, size: [0.48, 0.24, 0.23], rests: any}
- {name: sawhorse, mid: workshop equipment, top: tool, size: [0.9, 0.48, 0.76], rests: floor}
- {name: hand truck, mid: workshop equipment, top: tool, size: [0.5, 0.48, 1.2], rests: floor,
   aliases: [dolly]}
- {name: wheelbarrow, mid: workshop equipment, top: tool, size: [0.64, 1.42, 0.64], rests: floor}
- {name: paint can, mid: workshop equipment, top: tool, size: [0.17, 0.17, 0.19], rests: any}
- {name: hose, mid: workshop equipment, top: tool, size: varies, rests: any}
- {name: rope, mid: workshop equipment, top: tool, size: varies, rests: any}
- {name: tire, mid: workshop equipment, top: tool, size: [0.64, 0.21, 0.64], rests: floor, aliases: [tyre]}
- {name: lumber, mid: workshop equipment, top: tool, size: varies, rests: any, aliases: [plank]}
- {name: traffic cone, mid: workshop equipment, top: tool, size: [0.32, 0.32, 0.6], rests: floor}

- {name: microscope, mid: measuring instrument, top: tool, size: [0.2, 0.28, 0.39], rests: furniture}
- {name: oscilloscope, mid: measuring instrument, top: tool, size: [0.34, 0.15, 0.17], rests: furniture}
- {name: multimeter, mid: measuring instrument, top: tool, size: [0.09, 0.18, 0.04], rests: furniture}
- {name: telescope, mid: measuring instrument, top: tool, size: [0.75, 0.85, 1.3], rests: floor}

- {name: car, mid: vehicle, top: vehicle, size: [1.8, 4.5, 1.5], rests: floor}
- {name: motorcycle, mid: vehicle, top: vehicle, size: [0.8, 2.1, 1.15], rests: floor, aliases: [motorbike]}
- {name: forklift, mid: vehicle, top: vehicle, size: [1.15, 3.2, 2.1], rests: floor}
