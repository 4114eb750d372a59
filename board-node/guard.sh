# Runs on a board for as long as its driver is linked to it, and tidies up when the link ends in
# any way. Its arguments are the link's folder and the seconds of silence that end the link.
# Each line of its input is a heartbeat, or the name of a command to stop.

link=$1 patience=$2
read -r boot </proc/sys/kernel/random/boot_id
trap '' HUP PIPE

# A command's file holds its process group, and the boot in which that number meant it.
stop() {
	read -r group born 2>/dev/null <"$1" || return 0
	[ "$born" = "$boot" ] && kill -s "$2" -- "-$group" 2>/dev/null
	return 0
}

tidy() {
	for command in "$1"/commands/*; do stop "$command" KILL; done
	if [ -d "$1/mirrors" ]; then
		for container in $(podman ps --all --quiet); do
			case $(podman container inspect --format '{{range .Mounts}} {{.Source}}{{end}}' "$container") in
			*"/${1##*/}/mirrors/"*) podman rm --force --time 0 "$container" ;;
			esac
		done
	fi
	chmod -R u+rwX "$1"
	rm -rf "$1" || podman unshare rm -rf "$1"
} >/dev/null 2>&1 </dev/null 8>&- 9>&-

# The lock on its folder marks a link as alive. The lock on their parent keeps another guard from
# seeing this one's folder before it is locked.
links=${link%/*}
mkdir -p "$links" && exec 8<"$links" && flock 8 || exit
mkdir -p "$link/commands" && exec 9<"$link" && flock 9 || exit
dead=
for other in "$links"/link-*; do
	flock -n "$other" true && dead="$dead ${other##*/}"
done
exec 8<&-
echo ready

# What a reboot cut short.
for name in $dead; do tidy "$links/$name"; done </dev/null 9<&- &

while command=$(timeout "$patience" sh -c 'read -r line && echo "$line"'); do
	[ -n "$command" ] || continue
	stop "$link/commands/$command" TERM
	(sleep 2; stop "$link/commands/$command" KILL; rm -f "$link/commands/$command") </dev/null >/dev/null 2>&1 9<&- &
done
tidy "$link"
wait
