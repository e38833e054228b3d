# ScanNet: OV-3DET's 20 classes, none of them annotated for training. `truth` lists the raw labels that share
# the class's NYU40 id in the dataset's label table (Dai et al. 2017), and NYU40's own spelling.
novel:
  - {name: toilet, truth: [toilet, urinal]}
  - {name: bed, truth: [bed, mattress, loft bed, sofa bed, air mattress]}
  - {name: chair, truth: [chair, office chair, armchair, sofa chair, stack of chairs, folded chair,
     folded chairs, massage chair, recliner chair, rocking chair, stack of folded chairs]}
  - {name: sofa, truth: [sofa, couch]}
  - dresser
  - {name: table, truth: [table, coffee table, end table, dining table, folded table, round table,
     side table, air hockey table]}
  - {name: cabinet, truth: [cabinet, kitchen cabinet, kitchen cabinets, file cabinet, bathroom vanity,
     cabinets, bathroom cabinet, cabinet doors, open kitchen cabinet, file cabinets, trash cabinet,
     media center]}
  - {name: bookshelf, truth: [bookshelf, bookshelves]}
  - {name: pillow, truth: [pillow, pillows, couch cushions, cushion]}
  - sink
  - bathtub
  - {name: refrigerator, truth: [refrigerator, mini fridge, cooler, refridgerator]}
  - desk
  - {name: nightstand, truth: [nightstand, night stand]}
  - {name: counter, truth: [counter, kitchen counter, bathroom counter]}
  - {name: door, truth: [door, doorframe, doors, bathroom stall door, closet doors, closet door,
     shower door, mirror doors, cabinet door, glass doors, sliding door, closet doorframe]}
  - {name: curtain, truth: [curtain, curtains]}
  - {name: box, truth: [box, boxes, mailboxes, mailbox, storage box, pizza box, boxes of paper, jewelry box,
     cat litter box, covered box, pizza boxes]}
  - {name: lamp, truth: [lamp, lamp base, desk lamp, wall lamp, table lamp, ceiling lamp, night lamp]}
  - {name: bag, truth: [bag, paper bag, messenger bag, ikea bag, duffel bag, bag of coffee beans,
     grocery bag, golf bag, garbage bag, coffee bean bag, trash bag, cosmetic bag, shopping bag, food bag]}
