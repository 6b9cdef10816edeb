<?xml version="1.0" encoding="UTF-8"?>
<KeyBackup>
  <StructureID>
    <ID Encoding="Base64">2pmtiOVnNXBEoRAKc5nO2A==</ID>
    <Comment>LUKS1 volume d6361d68-01c3-4961-979f-9c19c9d92d0c, data at sector 2056.</Comment>
  </StructureID>
  <Standard>
    <StandardNumber>IEEE STD 1619-2007</StandardNumber>
  </Standard>
  <KeyScope>
    <KeyScopeStart Encoding="Integer">0</KeyScopeStart>
    <DataUnitSize Encoding="Integer">4096</DataUnitSize>
    <KeyScopeLength Encoding="Integer">512</KeyScopeLength>
  </KeyScope>
  <Transform>
    <TransformName>XTS-AES-128</TransformName>
  </Transform>
  <KeyMaterial>
    <KeyLength Encoding="Integer">256</KeyLength>
    <KeyValue Encoding="Base64">AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=</KeyValue>
  </KeyMaterial>
</KeyBackup>
