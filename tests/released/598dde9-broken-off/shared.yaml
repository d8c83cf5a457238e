routines: {pause: [{sleep: 1ms}]}
