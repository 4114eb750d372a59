package boardnode

import (
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// Image names a sandbox image. Its Spec is what Probe, Installer.Probe and Installer.PrepareImage take.
type Image struct {
	Platform protocol.Platform
	// Toolchains are those beyond GCC.
	Toolchains []protocol.Toolchain
}

// Spec returns the image in Portyard's internal form, whose fields are outside the promise of compatibility.
func (i Image) Spec() sandbox.Spec {
	return sandbox.Spec{Platform: i.Platform, Toolchains: i.Toolchains}
}
