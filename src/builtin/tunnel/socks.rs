//! The opening of a SOCKS 4, 4a or 5 connection, for `-D`.

use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::builtin::config::address::End;
use crate::builtin::link::{Reader, Writer};

const CONNECT: u8 = 1;
const NO_AUTHENTICATION: u8 = 0;
const NAME_LIMIT: usize = 255;

/// Reads where the client wants to go, and tells it to go ahead.
pub async fn target(reader: &mut Reader, writer: &mut Writer) -> Result<End> {
    let (host, port, granted): (_, _, &[u8]) = match reader.read_u8().await? {
        4 => {
            ensure!(
                reader.read_u8().await? == CONNECT,
                "only CONNECT is supported"
            );
            let (port, address) = (reader.read_u16().await?, reader.read_u32().await?);
            let _user = terminated(reader).await?;
            let host = match address {
                1..=255 => terminated(reader).await?,
                _ => Ipv4Addr::from(address).to_string(),
            };
            (host, port, &[0, 90, 0, 0, 0, 0, 0, 0])
        }
        5 => {
            ensure!(
                counted(reader).await?.contains(&NO_AUTHENTICATION),
                "it wants to authenticate"
            );
            writer.write_all(&[5, NO_AUTHENTICATION]).await?;
            let [_, command, _, address_type] = reader.read_u32().await?.to_be_bytes();
            ensure!(command == CONNECT, "only CONNECT is supported");
            let host = match address_type {
                1 => Ipv4Addr::from(reader.read_u32().await?).to_string(),
                3 => String::from_utf8(counted(reader).await?)?,
                4 => Ipv6Addr::from(reader.read_u128().await?).to_string(),
                other => bail!("{other} is no address type"),
            };
            (
                host,
                reader.read_u16().await?,
                &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
            )
        }
        _ => bail!("it is not SOCKS"),
    };
    writer.write_all(granted).await?;
    Ok(End::Tcp(Some(host), port))
}

async fn counted(reader: &mut Reader) -> Result<Vec<u8>> {
    let mut bytes = vec![0; reader.read_u8().await?.into()];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn terminated(reader: &mut Reader) -> Result<String> {
    let mut bytes = Vec::new();
    while let byte @ 1.. = reader.read_u8().await? {
        ensure!(bytes.len() < NAME_LIMIT, "a name is too long");
        bytes.push(byte);
    }
    Ok(String::from_utf8(bytes)?)
}
