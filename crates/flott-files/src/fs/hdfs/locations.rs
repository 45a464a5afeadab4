//! Asks a name node where a file's blocks are, which the client keeps to itself.

use std::sync::Arc;

use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::{ClientAuth, KerberosCredentials, KerberosServerPrincipal};
use hdfs_native::HdfsError;
use prost::Message;
use tokio::runtime::Handle;

use super::cluster::{ClusterConfig, NO_FOLDER};
use crate::fs::blocks::FileBlocks;

// The fields that are needed of the messages of `ClientProtocol.getBlockLocations`.

#[derive(Message)]
struct LocationsRequest {
    #[prost(string, required, tag = 1)]
    path: String,
    #[prost(uint64, required, tag = 2)]
    offset: u64,
    #[prost(uint64, required, tag = 3)]
    length: u64,
}

#[derive(Message)]
struct LocationsResponse {
    #[prost(message, required, tag = 1)]
    file: LocatedBlocks,
}

#[derive(Message)]
struct LocatedBlocks {
    #[prost(message, repeated, tag = 2)]
    blocks: Vec<LocatedBlock>,
    #[prost(bool, tag = 3)]
    is_under_construction: bool,
}

#[derive(Message)]
struct LocatedBlock {
    #[prost(message, required, tag = 1)]
    block: ExtendedBlock,
    #[prost(uint64, tag = 2)]
    offset: u64,
    #[prost(message, repeated, tag = 3)]
    replicas: Vec<DatanodeInfo>,
}

#[derive(Message)]
struct ExtendedBlock {
    #[prost(uint64, tag = 4)]
    bytes: u64,
}

#[derive(Message)]
struct DatanodeInfo {
    #[prost(message, required, tag = 1)]
    id: DatanodeId,
}

#[derive(Message)]
struct DatanodeId {
    #[prost(string, tag = 2)]
    host_name: String,
}

/// A connection to the active name node.
pub(super) struct NameNode(RpcConnection<()>);

impl NameNode {
    pub(super) async fn active(cluster: &ClusterConfig) -> Result<Self, HdfsError> {
        // A standby refuses even a look at the root, which to the active one is just no file.
        let try_one = |address| async move {
            let name_node = Self::connect(cluster, address).await?;
            name_node.blocks("/").await.map(|_| name_node)
        };
        let mut addresses = cluster.name_nodes.clone();
        let key =
            cluster.service.as_ref().map(|service| format!("dfs.client.failover.resolve-needed.{service}"));
        if key.and_then(|key| cluster.properties.get(&key)).is_some_and(|flag| flag == "true") {
            for name in &cluster.name_nodes {
                addresses.extend(tokio::net::lookup_host(name).await?.map(|address| address.to_string()));
            }
        }
        let attempts = addresses.iter().map(|address| Box::pin(try_one(address)));
        Ok(futures::future::select_ok(attempts).await?.0)
    }

    async fn connect(cluster: &ClusterConfig, address: &str) -> Result<Self, HdfsError> {
        let config = Configuration::new(Some(NO_FOLDER.to_owned()), Some(cluster.properties.clone()))?;
        let (principal, keytab) = cluster.login.clone().unzip();
        let auth: Option<Arc<_>> = KerberosCredentials::new(principal, keytab, None)?.map(ClientAuth::new);
        let service = cluster.service.as_ref().map(|service| format!("ha-hdfs:{service}"));
        let server_principal = match config.get("dfs.namenode.kerberos.principal") {
            Some(principal) => KerberosServerPrincipal::Configured(principal.to_owned()),
            None => KerberosServerPrincipal::Pattern("*".to_owned()),
        };
        let settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &service.unwrap_or_else(|| config.token_service(address)),
            effective_user: None,
            auth,
            token_service_aliases: &[address.to_owned()],
            token: None,
            server_principal: Some(server_principal),
        };
        Ok(Self(RpcConnection::connect(address, settings, None, &config, &Handle::current()).await?))
    }

    /// A file that is gone, or may not be read, has none: it is for its reader to say so.
    pub(super) async fn blocks(&self, path: &str) -> Result<FileBlocks, HdfsError> {
        let request = LocationsRequest { path: path.to_owned(), offset: 0, length: i64::MAX as u64 };
        let reply = self.0.call("getBlockLocations", &request.encode_length_delimited_to_vec()).await;
        let reply = match reply.map_err(|cause| HdfsError::from(cause.into_error())) {
            Err(HdfsError::RPCError(class, _))
                if class.ends_with(".FileNotFoundException")
                    || class.ends_with(".AccessControlException") =>
            {
                return Ok(FileBlocks::default());
            }
            reply => LocationsResponse::decode_length_delimited(reply?),
        };
        let file = reply.map_err(|cause| HdfsError::OperationFailed(cause.to_string()))?.file;
        let blocks = file.blocks.into_iter().map(|LocatedBlock { block, offset, replicas }| {
            let mut hosts: Vec<_> = replicas.into_iter().map(|replica| replica.id.host_name).collect();
            hosts.sort();
            hosts.dedup();
            (offset..offset.saturating_add(block.bytes), hosts)
        });
        Ok(FileBlocks { blocks: blocks.collect(), is_open: file.is_under_construction })
    }
}
