# Completed boxes, matched with proposals and fused across views: the tools as they are.
