# What the list of objects knows about the classes of indoor-classes.yaml when the user gives no list.
# Model-labelled, from general knowledge.

# What most homes and offices hold. Where the images leave a name in doubt, these are preferred.
common: [chair, office chair, armchair, sofa, stool, bench, ottoman, table, coffee table, end table, desk, counter,
  kitchen counter, bed, cabinet, kitchen cabinet, bathroom vanity, file cabinet, dresser, nightstand, wardrobe,
  tv stand, bookshelf, shelf, refrigerator, stove, microwave, dishwasher, toaster, coffee maker, kettle,
  washing machine, fan, tv, monitor, computer tower, laptop, keyboard, mouse, printer, telephone, speaker,
  remote control, toilet, bathtub, shower, sink, radiator, lamp, ceiling light, light switch, power outlet,
  soap dispenser, whiteboard, bulletin board, sign, door, window, picture, poster, mirror, clock, plant, vase, pillow,
  blanket, curtain, blinds, rug, mat, towel, clothes, jacket, shoe, bag, backpack, suitcase, trash can, box, basket,
  laundry basket, cup, bottle, bowl, plate, pot, book, paper, toilet paper, tissue box, toy, stuffed animal, person]

# For each class, the wholes that it is a part of when it lies in one. A whole is a class or a class's group (`mid` or
# `top`), and `object` is anything.
parts:
  door handle: [object]
  drawer: [furniture, appliance]
  door: [storage furniture, appliance, table, shower]
  shelf: [cabinet, bookshelf, tv stand, nightstand, cart, table, refrigerator]
  headboard: [bed]
  mattress: [bed, futon]
  cushion: [seating]
  tire: [vehicle, bicycle, scooter, wheelchair, stroller, wheelbarrow, hand truck]
  faucet: [sink, bathtub, shower, bathroom vanity]
  shower head: [shower]
  shower door: [shower]
  flower pot: [plant, flowers]
  light bulb: [lighting, ceiling fan]
  keyboard: [laptop, piano, electronic keyboard]
  monitor: [laptop]
  oven: [stove]
  freezer: [refrigerator]
