defaults: [sections, _self_]

enabled: false
