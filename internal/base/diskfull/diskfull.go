// Package diskfull recognises a full disk or an exceeded quota.
package diskfull

import "regexp"

// Message matches how the C library, Go and git word it.
var Message = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded|out of diskspace`)

// Is reports whether err says so. It reads the text, as many errors come from other programs.
func Is(err error) bool { return err != nil && Message.MatchString(err.Error()) }
