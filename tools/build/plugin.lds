{ global: tfn_plugin_init; local: *; };
