workspace(name = "tracefn")

load("//third_party:deps.bzl", "tracefn_deps")

tracefn_deps()
