# What building and running ov3d needs, without root: see docs/install.md.
name: ov3d
channels: [conda-forge, nodefaults]
dependencies:
  - c-compiler
  # nvcc needs a C++ compiler, and CUDA 12.5 accepts none newer than GCC 13.
  - cxx-compiler
  - gxx=13
  - make
  - pkg-config
  - glib
  - hdf5
  - yaml
  - jansson
  - yajl
  - libcurl
  - libjpeg-turbo
  - libpng
  - libdeflate
  - xxhash
  - libsqlite
  - zstd
  - lz4-c
  - liblzf
  - openexr
  - cairo
  - three.js=122
  - help2man
  # The pkg-config files of the libraries above name these.
  - zlib
  - expat
  - freetype
  - xorg-xorgproto
