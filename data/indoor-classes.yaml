# What ov3d assumes about common indoor things when a vocabulary does not say.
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

- {name: bed, mid: bed, top: furniture, size: [1.55, 2.05, 0.95], rests: floor}
- {name: bunk bed, mid: bed, top: furniture, size: [1.05, 2.0, 1.65], rests: floor}
- {name: crib, mid: bed, top: furniture, size: [0.75, 1.35, 0.95], rests: floor, aliases: [cot]}
- {name: mattress, mid: bed, top: furniture, size: [1.4, 2.0, 0.24], rests: any}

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

- {name: printer, mid: office machine, top: electronics, size: [0.46, 0.41, 0.3], rests: furniture}
- {name: copier, mid: office machine, top: electronics, size: [0.7, 0.68, 1.15], rests: floor,
   aliases: [photocopier]}
- {name: scanner, mid: office machine, top: electronics, size: [0.45, 0.3, 0.1], rests: furniture}
- {name: projector, mid: office machine, top: electronics, size: [0.32, 0.25, 0.11], rests: any}
- {name: telephone, mid: office machine, top: electronics, size: [0.21, 0.2, 0.11], rests: furniture,
   aliases: [phone]}

- {name: speaker, mid: gadget, top: electronics, size: [0.2, 0.23, 0.35], rests: any, aliases: [loudspeaker]}
- {name: cell phone, mid: gadget, top: electronics, size: [0.07, 0.15, 0.01], rests: furniture,
   aliases: [mobile phone, smartphone]}
- {name: remote control, mid: gadget, top: electronics, size: [0.05, 0.18, 0.02], rests: furniture,
   aliases: [remote]}
- {name: headphones, mid: gadget, top: electronics, size: [0.17, 0.18, 0.08], rests: furniture}
- {name: camera, mid: gadget, top: electronics, size: [0.13, 0.09, 0.09], rests: furniture}
- {name: alarm clock, mid: gadget, top: electronics, size: [0.14, 0.08, 0.09], rests: furniture}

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

- {name: lamp, mid: lighting, top: fixture, size: [0.35, 0.35, 0.6], rests: any, aliases: [table lamp]}
- {name: table lamp, mid: lighting, top: fixture, size: [0.33, 0.33, 0.56], rests: furniture}
- {name: desk lamp, mid: lighting, top: fixture, size: [0.18, 0.32, 0.45], rests: furniture}
- {name: floor lamp, mid: lighting, top: fixture, size: [0.38, 0.38, 1.6], rests: floor}
- {name: ceiling light, mid: lighting, top: fixture, size: [0.45, 0.45, 0.15], rests: ceiling,
   aliases: [ceiling lamp]}
- {name: chandelier, mid: lighting, top: fixture, size: [0.65, 0.65, 0.6], rests: ceiling}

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

- {name: whiteboard, mid: display board, top: fixture, size: [1.7, 0.05, 1.1], rests: wall}
- {name: blackboard, mid: display board, top: fixture, size: [2.2, 0.05, 1.15], rests: wall,
   aliases: [chalkboard]}
- {name: bulletin board, mid: display board, top: fixture, size: [1.15, 0.04, 0.88], rests: wall,
   aliases: [noticeboard]}
- {name: board, mid: display board, top: fixture, size: [1.2, 0.05, 0.9], rests: any}
- {name: sign, mid: display board, top: fixture, size: [0.35, 0.03, 0.25], rests: wall}

- {name: door, mid: opening, top: building part, size: [0.88, 0.1, 2.03], rests: floor}
- {name: doorframe, mid: opening, top: building part, size: [0.98, 0.15, 2.1], rests: floor}
- {name: window, mid: opening, top: building part, size: [1.25, 0.14, 1.25], rests: wall}

- {name: wall, mid: room structure, top: building part, size: varies, rests: floor}
- {name: floor, mid: room structure, top: building part, size: varies, rests: floor}
- {name: ceiling, mid: room structure, top: building part, size: varies, rests: ceiling}
- {name: stairs, mid: room structure, top: building part, size: varies, rests: floor, aliases: [staircase]}
- {name: column, mid: room structure, top: building part, size: [0.42, 0.42, 2.6], rests: floor,
   aliases: [pillar]}
- {name: fireplace, mid: room structure, top: building part, size: [1.35, 0.42, 1.15], rests: floor}
- {name: partition, mid: room structure, top: building part, size: [1.5, 0.07, 1.55], rests: floor,
   aliases: [room divider]}

- {name: picture, mid: wall decoration, top: decoration, size: [0.55, 0.04, 0.5], rests: wall,
   aliases: [picture frame, framed picture]}
- {name: painting, mid: wall decoration, top: decoration, size: [0.75, 0.04, 0.62], rests: wall}
- {name: poster, mid: wall decoration, top: decoration, size: [0.58, 0.02, 0.8], rests: wall}
- {name: mirror, mid: wall decoration, top: decoration, size: [0.72, 0.04, 0.95], rests: wall}
- {name: clock, mid: wall decoration, top: decoration, size: [0.3, 0.05, 0.3], rests: wall,
   aliases: [wall clock]}
- {name: calendar, mid: wall decoration, top: decoration, size: [0.3, 0.02, 0.48], rests: wall}

- {name: plant, mid: ornament, top: decoration, size: [0.45, 0.45, 0.7], rests: any,
   aliases: [potted plant, houseplant]}
- {name: flowers, mid: ornament, top: decoration, size: [0.3, 0.3, 0.4], rests: furniture,
   aliases: [bouquet]}
- {name: vase, mid: ornament, top: decoration, size: [0.16, 0.16, 0.3], rests: furniture}
- {name: candle, mid: ornament, top: decoration, size: [0.07, 0.07, 0.14], rests: furniture}
- {name: statue, mid: ornament, top: decoration, size: varies, rests: any, aliases: [sculpture]}

- {name: pillow, mid: bedding, top: textile, size: [0.55, 0.3, 0.32], rests: furniture, aliases: [cushion]}
- {name: cushion, mid: bedding, top: textile, size: [0.45, 0.22, 0.4], rests: furniture,
   aliases: [throw pillow]}
- {name: blanket, mid: bedding, top: textile, size: varies, rests: furniture, aliases: [quilt, duvet]}

- {name: curtain, mid: drapery, top: textile, size: [1.2, 0.15, 2.0], rests: wall, aliases: [drapes]}
- {name: shower curtain, mid: drapery, top: textile, size: [1.1, 0.14, 1.8], rests: wall}
- {name: blinds, mid: drapery, top: textile, size: [1.15, 0.06, 1.25], rests: wall, aliases: [window blinds]}

- {name: rug, mid: floor covering, top: textile, size: [2.0, 1.4, 0.02], rests: floor, aliases: [carpet]}
- {name: mat, mid: floor covering, top: textile, size: [0.75, 0.48, 0.02], rests: floor,
   aliases: [doormat, bath mat]}

- {name: towel, mid: linen, top: textile, size: [0.38, 0.1, 0.55], rests: any,
   aliases: [bath towel, hand towel]}
- {name: cloth, mid: linen, top: textile, size: varies, rests: any}

- {name: clothes, mid: clothing, top: personal item, size: varies, rests: any, aliases: [clothing]}
- {name: jacket, mid: clothing, top: personal item, size: [0.5, 0.22, 0.75], rests: any, aliases: [coat]}
- {name: hat, mid: clothing, top: personal item, size: [0.24, 0.26, 0.13], rests: any, aliases: [cap]}
- {name: shoe, mid: clothing, top: personal item, size: [0.12, 0.28, 0.11], rests: floor, aliases: [sneaker]}

- {name: bag, mid: luggage, top: personal item, size: [0.38, 0.24, 0.33], rests: any}
- {name: backpack, mid: luggage, top: personal item, size: [0.34, 0.25, 0.45], rests: any,
   aliases: [rucksack]}
- {name: handbag, mid: luggage, top: personal item, size: [0.33, 0.14, 0.26], rests: any, aliases: [purse]}
- {name: suitcase, mid: luggage, top: personal item, size: [0.45, 0.27, 0.66], rests: floor}
- {name: umbrella, mid: luggage, top: personal item, size: [0.08, 0.08, 0.85], rests: any}

- {name: trash can, mid: waste container, top: container, size: [0.35, 0.32, 0.48], rests: floor,
   aliases: [garbage bin, garbage can, trash bin, wastebasket]}
- {name: recycling bin, mid: waste container, top: container, size: [0.42, 0.34, 0.56], rests: floor,
   aliases: [recycle bin]}
- {name: bin, mid: waste container, top: container, size: [0.42, 0.34, 0.36], rests: any}

- {name: box, mid: storage container, top: container, size: [0.4, 0.32, 0.27], rests: any,
   aliases: [cardboard box, carton]}
- {name: basket, mid: storage container, top: container, size: [0.4, 0.31, 0.26], rests: any}
- {name: laundry basket, mid: storage container, top: container, size: [0.52, 0.4, 0.5], rests: floor,
   aliases: [hamper, laundry hamper]}
- {name: crate, mid: storage container, top: container, size: [0.45, 0.34, 0.3], rests: any}
- {name: bucket, mid: storage container, top: container, size: [0.29, 0.29, 0.3], rests: floor,
   aliases: [pail]}

- {name: cup, mid: tableware, top: household item, size: [0.1, 0.09, 0.11], rests: furniture, aliases: [mug]}
- {name: wine glass, mid: tableware, top: household item, size: [0.08, 0.08, 0.2], rests: furniture}
- {name: bottle, mid: tableware, top: household item, size: [0.08, 0.08, 0.24], rests: furniture,
   aliases: [water bottle]}
- {name: bowl, mid: tableware, top: household item, size: [0.18, 0.18, 0.08], rests: furniture}
- {name: plate, mid: tableware, top: household item, size: [0.25, 0.25, 0.03], rests: furniture,
   aliases: [dish]}
- {name: tray, mid: tableware, top: household item, size: [0.42, 0.3, 0.04], rests: furniture}

- {name: pot, mid: cookware, top: household item, size: [0.28, 0.24, 0.16], rests: furniture,
   aliases: [cooking pot, saucepan]}
- {name: pan, mid: cookware, top: household item, size: [0.44, 0.27, 0.06], rests: furniture,
   aliases: [frying pan]}
- {name: cutting board, mid: cookware, top: household item, size: [0.38, 0.26, 0.02], rests: furniture,
   aliases: [chopping board]}
- {name: dish rack, mid: cookware, top: household item, size: [0.44, 0.34, 0.16], rests: furniture}

- {name: book, mid: stationery, top: household item, size: [0.17, 0.22, 0.12], rests: furniture}
- {name: paper, mid: stationery, top: household item, size: [0.22, 0.3, 0.03], rests: furniture,
   aliases: [sheet of paper]}
- {name: magazine, mid: stationery, top: household item, size: [0.21, 0.28, 0.02], rests: furniture}
- {name: binder, mid: stationery, top: household item, size: [0.06, 0.29, 0.31], rests: furniture,
   aliases: [ring binder]}
- {name: stapler, mid: stationery, top: household item, size: [0.04, 0.16, 0.06], rests: furniture}

- {name: toilet paper, mid: cleaning supply, top: household item, size: [0.12, 0.12, 0.11], rests: any,
   aliases: [toilet paper roll, toilet tissue]}
- {name: paper towel roll, mid: cleaning supply, top: household item, size: [0.13, 0.13, 0.28], rests: furniture,
   aliases: [paper towel]}
- {name: tissue box, mid: cleaning supply, top: household item, size: [0.23, 0.12, 0.09], rests: furniture}
- {name: broom, mid: cleaning supply, top: household item, size: [0.28, 0.07, 1.3], rests: floor}
- {name: ironing board, mid: cleaning supply, top: household item, size: [1.35, 0.38, 0.88], rests: floor}
- {name: ladder, mid: cleaning supply, top: household item, size: [0.48, 0.7, 1.5], rests: floor,
   aliases: [stepladder]}

- {name: piano, mid: musical instrument, top: leisure item, size: [1.48, 0.6, 1.2], rests: floor}
- {name: guitar, mid: musical instrument, top: leisure item, size: [0.38, 0.13, 1.0], rests: any}

- {name: toy, mid: toy, top: leisure item, size: varies, rests: any}
- {name: stuffed animal, mid: toy, top: leisure item, size: [0.26, 0.22, 0.32], rests: any,
   aliases: [teddy bear]}
- {name: ball, mid: toy, top: leisure item, size: [0.22, 0.22, 0.22], rests: any}

- {name: bicycle, mid: exercise equipment, top: leisure item, size: [1.72, 0.55, 1.02], rests: floor,
   aliases: [bike]}
- {name: treadmill, mid: exercise equipment, top: leisure item, size: [0.85, 1.85, 1.4], rests: floor}
- {name: exercise bike, mid: exercise equipment, top: leisure item, size: [0.55, 1.1, 1.25], rests: floor}

- {name: person, mid: human, top: living thing, size: [0.52, 0.38, 1.65], rests: any}

- {name: cat, mid: pet, top: living thing, size: [0.45, 0.18, 0.28], rests: any}
- {name: dog, mid: pet, top: living thing, size: varies, rests: any}

- {name: object, mid: miscellaneous object, top: object, size: varies, rests: any}
