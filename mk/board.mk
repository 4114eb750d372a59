VIRTUAL_BOARD ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/portyard/virtual-board
VIRTUAL_BOARD_PORT ?= 2222

.PHONY: board-disk board-test board-vm

# Only root can make the disk. Whoever asked for it can then boot it.
board-disk: test-deps
	@scripts/install-packages qemu-system-riscv64 opensbi e2fsprogs cpio kmod
	@mkdir -p '$(VIRTUAL_BOARD)'
	@$(AS_ROOT) env "PATH=$$PATH:/usr/sbin" $${PORTYARD_DEBIAN_MIRROR:+"PORTYARD_DEBIAN_MIRROR=$$PORTYARD_DEBIAN_MIRROR"} \
		scripts/virtual-board/prepare '$(VIRTUAL_BOARD)'
	@cd '$(VIRTUAL_BOARD)' && $(AS_ROOT) chown "$$(id -u)" disk kernel initramfs user_key

# Boot a riscv64 virtual machine, enrol it, and port a package on it through a fleet.
board-test: ARCHES = riscv64
board-test: board-disk dist
	VIRTUAL_BOARD='$(VIRTUAL_BOARD)' PORTYARD='$(CURDIR)/portyard' PORTYARD_DEB='$(CURDIR)/dist/portyard_$(VERSION)_riscv64.deb' \
		go test -tags vm -count=1 -timeout 2h -v -run TestVirtualBoard ./board-node

# Keep that machine up until Ctrl-C.
board-vm: board-disk
	@echo 'In a minute: ssh -F $(VIRTUAL_BOARD)/ssh_config virtual-board'
	scripts/virtual-board/boot '$(VIRTUAL_BOARD)' $(VIRTUAL_BOARD_PORT) '$(VIRTUAL_BOARD)'
