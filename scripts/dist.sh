#!/bin/sh
# Builds a CLI archive in dist/release for each OS/ARCH argument, and their checksums.
set -eu
out=$PWD/dist/release
rm -rf "$out"
for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	name=amiferry_${VERSION}_${os}_$arch
	mkdir -p "$out/$name"
	cp -R LICENSE README.md docs "$out/$name"
	GOOS=$os GOARCH=$arch CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o "$out/$name/" ./scripts/amiferry
	if [ "$os" = windows ]; then
		(cd "$out" && zip -qr "$name.zip" "$name")
	else
		tar -C "$out" -czf "$out/$name.tar.gz" "$name"
	fi
	rm -r "${out:?}/$name"
done
cd "$out"
if command -v sha256sum >/dev/null; then sha256sum amiferry_*; else shasum -a 256 amiferry_*; fi >checksums.txt
cat checksums.txt
