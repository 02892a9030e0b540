"""The three forms of `warpglass dis`: a listing for people, JSON, and a control-flow graph."""
