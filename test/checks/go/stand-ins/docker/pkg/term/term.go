// Package term lets libmachine's interactive shell compile, and says that there is no terminal.
// Docker no longer has the real package.
package term

import "errors"

type State struct{}

type Winsize struct{ Width, Height uint16 }

func IsTerminal(uintptr) bool               { return false }
func MakeRaw(uintptr) (*State, error)       { return nil, errors.ErrUnsupported }
func RestoreTerminal(uintptr, *State) error { return errors.ErrUnsupported }
func GetWinsize(uintptr) (*Winsize, error)  { return nil, errors.ErrUnsupported }
