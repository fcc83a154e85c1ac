# Who may use the core. Backends and plugins may not: they see only the public
# targets of //core/plugin.
package_group(
    name = "users",
    packages = [
        "//core/...",
        "//frontends/...",
        "//tests/...",
    ],
)
