<?xml version="1.0" encoding="UTF-8"?>
<DmCryptKeyBackup>
  <StructureID>
    <ID Encoding="Base64">i55DINTUe1j1eb3Jcwu+PA==</ID>
    <Comment>LUKS2 volume 4aa72ba3-f5d0-4520-be16-dd47b1131104, data at sector 4096.</Comment>
  </StructureID>
  <Mapping>
    <Cipher>aes-xts-plain64</Cipher>
    <IVOffset Encoding="Integer">0</IVOffset>
    <SectorSize Encoding="Integer">4096</SectorSize>
    <Sectors Encoding="Integer">64</Sectors>
  </Mapping>
  <KeyMaterial>
    <KeyLength Encoding="Integer">512</KeyLength>
    <KeyValue Encoding="Base64">AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8gISIjJCUmJygpKissLS4vMDEyMzQ1Njc4OTo7PD0+Pw==</KeyValue>
  </KeyMaterial>
</DmCryptKeyBackup>
