# Tells each decision in one line.
.features.seller as $seller
| (if $seller.wait == "timeout" then
     "timed out after \(.waited_ms) ms, the risk job being silent since \($seller.watermark[11:19])"
   elif .waited_ms == 0 then "did not wait, its seller's risk being up to date"
   elif $seller.wait == "ingested" then "was woken after \(.waited_ms) ms by its own notification"
   else "waited \(.waited_ms) ms for the watermark"
   end) as $how
| (if .degraded then " (the default; marked degraded)" else "" end) as $caveat
| "\(.id) \"\(.event.title)\" \($how): risk \($seller.values.risk)\($caveat)"
