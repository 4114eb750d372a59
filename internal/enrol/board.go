// Package enrol adds a RISC-V board to a running fleet.
package enrol

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Board is one board on its way into a fleet.
type Board struct {
	Client *coordinator.Client
	Config boardnode.Config
	// Installer is linked to the board, which has passed its preflight.
	Installer *boardnode.Installer
	Image     sandbox.Spec
	// Name, Binary and Advertise are the user's choices, and may be empty.
	Name, Binary string
	Advertise    []string
	// Say reports each step.
	Say func(format string, args ...any)
}

// Result describes a board that has joined.
type Result struct {
	HealthRun string           `json:"health_run"`
	Machine   protocol.Machine `json:"machine"`
	Name      string           `json:"name"`
}

// Enrol installs the node, starts it, and has it pass a health job.
func (b *Board) Enrol(ctx context.Context) (*Result, error) {
	join, err := b.existingJoinFile(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.installBinary(ctx); err != nil {
		return nil, err
	}
	b.Say("Preparing the image.")
	if _, err := b.Installer.PrepareImage(ctx, b.Image); err != nil {
		return nil, err
	}
	b.Say("Probing.")
	profile, err := b.Installer.Probe(ctx, b.Image)
	if err != nil {
		return nil, err
	}
	b.Say("%s", strings.TrimRight(machine.Describe(profile), "\n"))
	if err := b.startNode(ctx, join); err != nil {
		return nil, err
	}
	b.Say("Running the health job.")
	job, err := runHealthJob(ctx, b.Client, b.Config.Name, b.Image.Platform)
	if err != nil {
		return nil, fmt.Errorf("%s gets no work until this command succeeds: %w", b.Config.Name, err)
	}
	b.Say("%s passed in %.0f s, and now takes the jobs of --target native.", b.Config.Name, job.DurationSeconds)
	return &Result{HealthRun: job.Run, Machine: profile, Name: b.Config.Name}, nil
}

// existingJoinFile returns the board's join file if the fleet still honours it, and else an empty one.
// It also settles the node's name.
func (b *Board) existingJoinFile(ctx context.Context) (jetstream.JoinFile, error) {
	roster, err := b.Client.Roster(ctx)
	if err != nil {
		return jetstream.JoinFile{}, err
	}
	held := b.Installer.JoinFile()
	if member, err := held.Member(); err == nil && member.Role == jetstream.RoleNode && slices.Contains(roster.Members, member) {
		if b.Name != "" && b.Name != held.Name {
			return held, usage.Errorf("this board is the node %[1]s already: drop --name, or first run `portyard node remove %[1]s`", held.Name)
		}
		b.Config.Name = held.Name
		return held, nil
	}
	if slices.ContainsFunc(roster.Members, func(member jetstream.Member) bool { return member.Name == b.Config.Name }) {
		return held, usage.Errorf("the name %[1]s is taken: choose another with --name, "+
			"or, if this board has lost its files, run `portyard node remove %[1]s`", b.Config.Name)
	}
	return jetstream.JoinFile{}, nil
}

func (b *Board) installBinary(ctx context.Context) error {
	b.Say("Installing portyard.")
	file, err := boardnode.FindBinary(ctx, b.Binary, b.Config.Home.Cache(), b.Config.Release)
	if err != nil {
		return err
	}
	installed, err := b.Installer.SendBinary(ctx, file)
	if err == nil && installed != b.Config.Release {
		b.Say("The board has release %s from %s, while this is %s.", installed, file, b.Config.Release)
	}
	return err
}

func (b *Board) startNode(ctx context.Context, join jetstream.JoinFile) (err error) {
	fresh := join.Seed == ""
	if fresh {
		if join, err = b.Client.Admit(ctx, jetstream.RoleNode, b.Config.Name); err != nil {
			return err
		}
	}
	if len(b.Advertise) > 0 {
		join.Servers = b.Advertise
	}
	if err := b.Installer.SendJoinFile(ctx, join); err != nil {
		if fresh {
			// The board never got the key. Left on the roster, it would block the name for the next try.
			err = errors.Join(err, b.Client.Revoke(context.WithoutCancel(ctx), b.Config.Name))
		}
		return err
	}
	if err := b.Client.Enrol(ctx, b.Config.Name); err != nil {
		return err
	}
	b.Say("Starting the node %s, which dials %s.", b.Config.Name, strings.Join(join.Servers, ", "))
	if err := b.Installer.StartService(ctx); err != nil {
		return err
	}
	if err = awaitNode(ctx, b.Client, b.Config.Name); errors.Is(err, errNodeSilent) {
		return fmt.Errorf("%w. If the board knows the coordinator by another address, pass --advertise; "+
			"if it cannot reach it at all, use `portyard board-node --ssh`. Its log ends:\n%s",
			err, b.Installer.ServiceLog(ctx))
	}
	return err
}
