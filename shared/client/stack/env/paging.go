package env

// CannotAddNodes is the log message that the paging alarms count.
const CannotAddNodes = "the cluster cannot add nodes"
